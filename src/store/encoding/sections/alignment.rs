//! What a reader must know of each file of an aligned plan.

use serde::{Deserialize, Serialize};

use crate::model::{AlignedFile, Alignment, Plan};
use crate::store::encoding::values::{Reader, Section, Writer};

pub(in crate::store::encoding) const SECTION: Section = Section { tag: *b"ALGN", write, read };

#[derive(Serialize, Deserialize)]
struct StoredFile {
    header_length: u64,
    compressed: bool,
}

fn write(plan: &Plan, out: &mut Writer) {
    let Some(alignment) = &plan.alignment else { return };
    out.put(&alignment.header);
    let store = |file: &AlignedFile| StoredFile { header_length: file.header_length, compressed: file.compressed };
    out.list(alignment.files.iter().map(store));
}

fn read(input: &mut Reader, plan: &mut Plan) -> Option<()> {
    let header = input.take()?;
    let files = input
        .list(|StoredFile { header_length, compressed }| Some(AlignedFile { header_length, compressed, codec: None }));
    plan.alignment = Some(Alignment {
        header,
        files: files.filter(|files| files.len() == plan.files.len())?,
        ..Alignment::default()
    });
    Some(())
}
