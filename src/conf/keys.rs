//! Every `conf` key that has an effect. Planners read from this table, and `/v1/planners` prints it.

/// How the engine reads a key's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A size through `Configuration.getLong`, which takes no unit.
    PlainSize,
    /// A size through `Configuration.getLongBytes`, which takes one letter.
    HadoopSize,
    /// A size as Spark reads it: `128m` or `128mb`.
    SparkSize,
    Number,
    Flag,
    Text,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) aliases: &'static [&'static str],
    pub(crate) kind: Kind,
    pub(crate) default: Option<&'static str>,
    pub(crate) doc: &'static str,
}

macro_rules! keys {
    ($($id:ident: $kind:ident $name:literal $(| $alias:literal)* = $default:expr, $doc:literal;)*) => {
        $(pub(crate) static $id: &Key =
            &Key { name: $name, aliases: &[$($alias),*], kind: Kind::$kind, default: $default, doc: $doc };)*
        pub(crate) static ALL: &[&Key] = &[$($id),*];
    };
}

keys! {
    MIN_SIZE: PlainSize "mapreduce.input.fileinputformat.split.minsize" | "mapred.min.split.size" = Some("0"),
        "The smallest split size. The field `min_size` is short for it.";
    MAX_SIZE: PlainSize "mapreduce.input.fileinputformat.split.maxsize" | "mapred.max.split.size" = None,
        "The largest split size. The field `max_size` is short for it.";
    MIN_PER_NODE: PlainSize "mapreduce.input.fileinputformat.split.minsize.per.node" | "mapred.min.split.size.per.node" = Some("0"),
        "What is left on a host becomes a split if it reaches this size. 0 is unset.";
    MIN_PER_RACK: PlainSize "mapreduce.input.fileinputformat.split.minsize.per.rack" | "mapred.min.split.size.per.rack" = Some("0"),
        "What is left on a rack becomes a split if it reaches this size. 0 is unset.";
    MAPS: Number "mapreduce.job.maps" | "mapred.map.tasks" = Some("2"),
        "The number of tasks to aim for: the input's size divided by this is the goal size.";
    LINES_PER_MAP: Number "mapreduce.input.lineinputformat.linespermap" | "mapred.line.input.format.linespermap" = Some("1"),
        "The number of lines in each split.";
    MAX_FILES_PER_SPLIT: Number "splitplan.balanced.max.files" = None,
        "The most files that one split may read.";

    MAX_PARTITION_BYTES: SparkSize "spark.sql.files.maxPartitionBytes" = Some("134217728"),
        "The most bytes in one partition.";
    OPEN_COST: SparkSize "spark.sql.files.openCostInBytes" = Some("4194304"),
        "What opening a file counts as, in bytes, when packing.";
    MIN_PARTITIONS: Number "spark.sql.files.minPartitionNum" = None,
        "The number of partitions to aim for at least. Falls back to the next two keys, then to 2.";
    LEAF_PARALLELISM: Number "spark.sql.leafNodeDefaultParallelism" = None,
        "Stands in for minPartitionNum.";
    DEFAULT_PARALLELISM: Number "spark.default.parallelism" = None,
        "Stands in for minPartitionNum last. Spark's default is the number of cores.";
    MAX_PARTITIONS: Number "spark.sql.files.maxPartitionNum" = None,
        "Above this many partitions, Spark packs the pieces once more.";
    RECURSIVE_LOOKUP: Flag "recursiveFileLookup" | "recursivefilelookup" = Some("false"),
        "The read option that descends into every subdirectory.";
    MULTI_LINE: Flag "multiLine" | "multiline" = Some("false"),
        "The CSV and JSON read option that keeps each file whole.";
    WHOLE_TEXT: Flag "wholetext" | "wholeText" = Some("false"),
        "The text read option that keeps each file whole.";

    INPUT_FORMAT: Text "mapreduce.job.inputformat.class" | "mapreduce.inputformat.class" = None,
        "A stock input format picks the planner and its own minimum size.";
    OLD_INPUT_FORMAT: Text "mapred.input.format.class" = None,
        "The same, as old-API jobs set it.";
    RECURSIVE: Flag "mapreduce.input.fileinputformat.input.dir.recursive" | "mapred.input.dir.recursive" = Some("false"),
        "Whether to descend into subdirectories.";
    IGNORE_SUBDIRS: Flag "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs" = Some("false"),
        "Whether to leave subdirectories out when not descending.";
    MAX_MAPS: Number "mapreduce.job.max.map" = Some("-1"),
        "The job fails if it has more splits than this. Below 0 there is no limit.";
    MAX_LOCATIONS: Number "mapreduce.job.max.split.locations" = Some("15"),
        "The most hosts written for one split in job.splitmetainfo.";
    METAINFO_MAX_SIZE: PlainSize "mapreduce.job.split.metainfo.maxsize" | "mapreduce.jobtracker.split.metainfo.maxsize" = Some("10000000"),
        "The largest job.splitmetainfo that the MRAppMaster reads. 0 or below has no limit.";

    INPUT_DIR: Text "mapreduce.input.fileinputformat.inputdir" | "mapred.input.dir" = None,
        "Comma-separated inputs, used when the spec names none.";
    DEFAULT_FS: Text "fs.defaultFS" | "fs.default.name" = None,
        "Qualifies paths that have no scheme.";
    HDFS_BLOCK_SIZE: HadoopSize "dfs.blocksize" | "dfs.block.size" = Some("134217728"),
        "The block size of inline files and of HDFS or CSV listings, unless `block_size` is given.";
    LOCAL_BLOCK_SIZE: PlainSize "fs.local.block.size" = Some("33554432"),
        "The block size of local files.";
    S3_BLOCK_SIZE: HadoopSize "fs.s3a.block.size" = Some("33554432"),
        "The block size of S3 objects.";
    GCS_BLOCK_SIZE: HadoopSize "fs.gs.block.size" = Some("67108864"),
        "The block size of GCS objects.";
    AZURE_BLOCK_SIZE: PlainSize "fs.azure.block.size" = Some("268435456"),
        "The block size of Azure objects.";
    BLOCK_LOCATIONS: Flag "splitplan.hdfs.block.locations" = Some("true"),
        "Whether to ask HDFS where each file's blocks are, at one request a file.";
}

/// The key that `name` spells, directly or as an alias.
pub(crate) fn find(name: &str) -> Option<&'static Key> {
    ALL.iter().copied().find(|key| key.name == name || key.aliases.contains(&name))
}

/// The name under which `name`'s value is kept.
pub(crate) fn canonical(name: &str) -> &str {
    find(name).map_or(name, |key| key.name)
}
