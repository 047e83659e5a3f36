//! Flags, `-D`, `--spec` and site files become one spec, each beating those after it.

use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::failure::Outcome;
use super::filter::{FilterArgs, TableArgs, laid_over};
use super::records::RecordArgs;
use crate::conf::{Key, SiteFiles, keys};
use crate::context::Limits;
use crate::model::{Error, FileFormat, PlannerKind, SettingOrigin, decode_text, parse_size};
use crate::source::{ListingFormat, escape_glob};
use crate::spec::{self, InputFormat, Spec};

#[derive(clap::Args)]
#[command(next_help_heading = "Job")]
pub(super) struct JobArgs {
    /// Files, folders or Hadoop globs, local or as s3://, gs://, abfs:// or hdfs://
    #[arg(value_name = "PATH", conflicts_with = "listing")]
    paths: Vec<String>,
    /// A job spec in JSON; - is standard input
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// A saved listing of files; - is standard input
    #[arg(long, value_name = "FILE", requires = "listing_format")]
    listing: Option<PathBuf>,
    /// What wrote the listing
    #[arg(long, value_enum, value_name = "FORMAT", requires = "listing")]
    listing_format: Option<ListingFormat>,
    /// Whose rule cuts the input [default: mapreduce]
    #[arg(long, value_enum)]
    planner: Option<PlannerKind>,
    /// The job's cores under Spark, or the queue's task slots under Tez and Hive
    #[arg(long, value_name = "N")]
    cores: Option<u64>,
    /// What the engine is told the files are, whatever their suffix
    #[arg(long, value_enum, value_name = "FORMAT")]
    file_format: Option<FileFormat>,
    /// Replaces the storage's block size
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    block_size: Option<u64>,
    /// The smallest split, such as 64m
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    min_size: Option<u64>,
    /// The largest split
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// The number of tasks wanted, for the balanced planner and for tune
    #[arg(long, value_name = "N")]
    tasks: Option<u64>,
    /// Read Parquet and ORC footers, and count each task's rows
    #[arg(long)]
    rows: bool,
    /// An engine setting
    #[arg(short = 'D', alias = "hiveconf", value_name = "KEY=VALUE", value_parser = parse_define)]
    defines: Vec<(String, String)>,
    /// A Hadoop *-site.xml or a spark-defaults.conf; later ones win. Or spark.KEY=VALUE, as for spark-submit
    #[arg(long, value_name = "FILE")]
    conf: Vec<PathBuf>,
    /// Descend into subdirectories
    #[arg(long, short)]
    recursive: bool,
    /// An output directory; the job fails if it exists
    #[arg(long, value_name = "DIR")]
    output: Option<String>,
    /// A label for the job
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    records: RecordArgs,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

fn parse_define(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}

/// A spec being put together. `files` can be huge, so fields stay unparsed.
#[derive(Default)]
struct Draft {
    fields: IndexMap<String, Box<RawValue>>,
    /// By canonical key: the value, and where it came from.
    conf: IndexMap<String, (String, SettingOrigin)>,
}

impl Draft {
    fn put(&mut self, field: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.fields.insert(field.into(), to_raw_value(&value).expect("flags are plain data"));
        }
    }

    /// The spec's own spellings of the field that is short for `key`.
    fn fields_for<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a String> {
        let spellings: &[&str] = match keys::find(key) {
            Some(key) if key == keys::MIN_SIZE => &["min_size", "minsize", "minSize"],
            Some(key) if key == keys::MAX_SIZE => &["max_size", "maxsize", "maxSize"],
            Some(key) if key == keys::HDFS_BLOCK_SIZE => &["block_size", "blockSize"],
            Some(key) if key == keys::INPUT_FORMAT || key == keys::OLD_INPUT_FORMAT => &["planner"],
            Some(key) if Some(key) == self.planner().and_then(PlannerKind::cores_key) => &["cores"],
            _ => &[],
        };
        self.fields.keys().filter(|field| spellings.contains(&field.as_str()))
    }

    fn clear(&mut self, key: &str) {
        for field in self.fields_for(key).cloned().collect::<Vec<_>>() {
            self.fields.shift_remove(&field);
        }
        self.conf.shift_remove(keys::canonical(key));
    }

    fn set(&mut self, key: &str, value: String, origin: SettingOrigin) {
        // It moves to the end, where it also wins over a read option in another letter case.
        self.conf.shift_remove(keys::canonical(key));
        self.conf.insert(keys::canonical(key).into(), (value, origin));
    }

    fn planner(&self) -> Option<PlannerKind> {
        serde_json::from_str(self.fields.get("planner")?.get()).ok()
    }

    /// Whether `key` names a stock input format whose planner is not the chosen one.
    fn contradicts_planner(&self, key: &str, class: &str) -> bool {
        let names_format = [keys::INPUT_FORMAT.name, keys::OLD_INPUT_FORMAT.name].contains(&keys::canonical(key));
        names_format
            && InputFormat::stock(class.trim())
                .zip(self.planner())
                .is_some_and(|(format, planner)| planner.reads(keys::INPUT_FORMAT) && format.planner != planner)
    }

    /// Whether a field of the spec and `key` cannot both stand.
    fn clashes(&self, key: &str, value: &str) -> bool {
        self.fields_for(key).any(|field| field != "planner") || self.contradicts_planner(key, value)
    }
}

impl JobArgs {
    /// The spec as JSON, for a server. Secrets in site files are not sent.
    pub(super) fn body(&self) -> Outcome<String> {
        Ok(spec::redact(&self.draft()?.0)?)
    }

    /// The spec, with each setting's origin for `--explain` to show.
    pub(super) fn spec(&self, limits: &Limits) -> Outcome<Spec> {
        let (text, draft) = self.draft()?;
        let mut spec = Spec::parse(&text, limits)?;
        for (key, (_, origin)) in &draft.conf {
            spec.job.conf.set_origin(key, origin.clone());
        }
        Ok(spec)
    }

    fn draft(&self) -> Outcome<(String, Draft)> {
        let files = self.spec.iter().chain(&self.listing).chain(&self.conf);
        if files.filter(|file| *file == "-").count() > 1 {
            return Err("Standard input can be read only once. Give - to one flag, and files to the others."
                .to_owned()
                .into());
        }
        let mut draft = Draft::default();
        let mut spec_conf = Vec::new();
        if let Some(file) = &self.spec {
            let text = read_text(file)?;
            (draft.fields, spec_conf) = spec::fields_and_conf(&text)?;
        }
        let mut sites = SiteFiles::default();
        let mut spark_settings = Vec::new();
        for file in &self.conf {
            let name = file.display().to_string();
            if let Some(setting) = parse_define(&name).ok().filter(|(key, _)| key.starts_with("spark.")) {
                spark_settings.push(setting);
                continue;
            }
            sites
                .add(&name, &read_text(file)?)
                .map_err(|fault| format!("The site file {name} cannot be read: {fault}."))?;
        }
        sites.notes.iter().for_each(|text| super::output::note(text));
        for (key, (value, file)) in sites.into_settings() {
            if !draft.clashes(&key, &value) {
                draft.set(&key, value, SettingOrigin::File(file.into()));
            }
        }
        for (key, value) in spec_conf {
            draft.set(&key, value, SettingOrigin::SpecFlag);
        }
        for (key, value) in spark_settings {
            draft.set(&key, value, SettingOrigin::ConfFlag);
        }
        for (key, value) in &self.defines {
            if draft.clashes(key, value) {
                draft.clear(key);
            }
            draft.set(key, value.clone(), SettingOrigin::DefineFlag);
        }
        self.apply_flags(&mut draft)?;
        self.apply_input(&mut draft)?;
        let conf: IndexMap<_, _> = draft.conf.iter().map(|(key, (value, _))| (key.clone(), value.clone())).collect();
        draft.put("conf", Some(conf));
        let text = serde_json::to_string(&std::mem::take(&mut draft.fields)).map_err(Error::internal)?;
        Ok((text, draft))
    }

    fn apply_flags(&self, draft: &mut Draft) -> Outcome {
        let sizes: [(&Key, _, _); 2] = [
            (keys::MIN_SIZE, self.min_size, SettingOrigin::MinSizeFlag),
            (keys::MAX_SIZE, self.max_size, SettingOrigin::MaxSizeFlag),
        ];
        for (key, size, flag) in sizes {
            if let Some(size) = size {
                draft.clear(key.name);
                draft.set(key.name, size.to_string(), flag);
            }
        }
        if self.block_size.is_some() {
            draft.clear(keys::HDFS_BLOCK_SIZE.name);
        }
        draft.put("block_size", self.block_size);
        draft.put("planner", self.planner);
        for key in [keys::INPUT_FORMAT.name, keys::OLD_INPUT_FORMAT.name] {
            if self.planner.is_some()
                && draft.conf.get(key).is_some_and(|(class, _)| draft.contradicts_planner(key, class))
            {
                draft.conf.shift_remove(key);
            }
        }
        if self.recursive {
            let key = draft.planner().unwrap_or_default().entry().listing.recursive_key;
            draft.set(key.name, "true".into(), SettingOrigin::RecursiveFlag);
        }
        if let (Some(_), Some(key)) = (self.cores, draft.planner().and_then(PlannerKind::cores_key)) {
            draft.clear(key.name);
        }
        draft.put("cores", self.cores);
        draft.put("file_format", self.file_format);
        draft.put("rows", self.rows.then_some(true));
        draft.put("tasks", self.tasks);
        draft.put("name", self.name.as_ref());
        draft.put("output", self.output.as_deref().map(|output| absolute(output, str::to_owned)).transpose()?);
        let records = draft.fields.get("records").and_then(|records| serde_json::from_str(records.get()).ok());
        draft.put("records", self.records.over(records.unwrap_or_default()));
        Ok(())
    }

    fn apply_input(&self, draft: &mut Draft) -> Outcome {
        if !self.paths.is_empty() || self.listing.is_some() || self.table.path.is_some() {
            draft.fields.retain(|field, _| !matches!(field.as_str(), "files" | "inputs" | "listing" | "table"));
        } else if self.spec.is_none() && !draft.conf.contains_key(keys::INPUT_DIR.name) {
            return Err("There is no input. Name some paths, or give --table, --spec or --listing.".to_owned().into());
        }
        let inputs: Vec<_> = self.paths.iter().map(|path| absolute(path, escape_glob)).collect::<Outcome<_>>()?;
        draft.put("inputs", Some(inputs).filter(|inputs| !inputs.is_empty()));
        let table = self.table.path.as_deref().map(|path| absolute(path, str::to_owned)).transpose()?;
        draft.put("table", table.map(|path| json!({"path": path})));
        let object = |draft: &Draft, field| serde_json::from_str(draft.fields.get(field)?.get()).ok();
        draft.put("table", laid_over(&self.table, object(draft, "table")));
        draft.put("filter", laid_over(&self.filter, object(draft, "filter")));
        let text = self.listing.as_deref().map(read_text).transpose()?;
        draft.put("listing", text.map(|text| json!({"format": self.listing_format, "text": text})));
        Ok(())
    }
}

/// A relative path is local, under the working directory, whose own name is never a pattern.
fn absolute(path: &str, literal: fn(&str) -> String) -> Outcome<String> {
    let has_scheme = path.split('/').next().is_some_and(|first| first.ends_with(':') && path.len() > first.len());
    if path.is_empty() || path.starts_with('/') || has_scheme {
        return Ok(path.into());
    }
    let here = std::env::current_dir().ok().and_then(|here| here.to_str().map(literal));
    Ok(format!(
        "file:{}/{path}",
        here.ok_or_else(|| "The working directory cannot be named. Give absolute paths.".to_owned())?
    ))
}

pub(super) fn read_text(file: &Path) -> Outcome<String> {
    let mut bytes = Vec::new();
    let read = if file == "-" {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(file).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    let name = if file == "-" { "Standard input".into() } else { file.to_string_lossy() };
    read.map_err(|cause| format!("{name} cannot be read: {cause}. Check the path."))?;
    let text =
        decode_text(&bytes).ok_or_else(|| format!("{name} is not UTF-8 text. Save it as UTF-8, uncompressed."))?;
    Ok(text.into_owned())
}
