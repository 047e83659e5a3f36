//! The codecs of an aligned plan's compressed files.

use crate::model::{Codec, FileId, Plan};
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"CODC", write, read };

fn write(plan: &Plan, out: &mut Writer) {
    let files = (0..).zip(plan.alignment.iter().flat_map(|alignment| &alignment.files));
    let codecs: Vec<(FileId, &str)> = files.filter_map(|(id, file)| Some((id, file.codec?.name()))).collect();
    if !codecs.is_empty() {
        out.list(codecs.into_iter());
    }
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    let files = &mut plan.alignment.as_mut()?.files;
    for (id, codec) in input.list(|(id, name): (FileId, String)| Some((id, Codec::named(&name)?)))? {
        files.get_mut(id as usize)?.codec = Some(codec);
    }
    Some(())
}
