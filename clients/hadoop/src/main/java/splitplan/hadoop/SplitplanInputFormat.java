package splitplan.hadoop;

import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.CombineFileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.CombineFileRecordReader;
import org.apache.hadoop.mapreduce.lib.input.CombineFileRecordReaderWrapper;
import org.apache.hadoop.mapreduce.lib.input.CombineFileSplit;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.security.TokenCache;
import org.apache.hadoop.util.ReflectionUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a job's splits from a splitplan server, and its records from one of Hadoop's own formats.
 * Only the submitting process talks to the server. See docs/hadoop-client.md for the settings.
 */
public final class SplitplanInputFormat<K, V> extends InputFormat<K, V> {
  public static final String URL = "splitplan.url";
  public static final String FORMAT = "splitplan.inputformat.class";
  public static final String PLANNER = "splitplan.planner";
  public static final String TASKS = "splitplan.tasks";
  public static final String JOB_ID = "splitplan.job.id";
  public static final String TIMEOUT = "splitplan.timeout";
  public static final String TOKEN_FILE = "splitplan.token.file";
  public static final String CA_FILE = "splitplan.ca.file";

  private static final String CA_FILE_VARIABLE = "SPLITPLAN_CA_FILE";
  private static final String TOKEN_VARIABLE = "SPLITPLAN_TOKEN";
  private static final Logger LOG = LoggerFactory.getLogger(SplitplanInputFormat.class);

  /** Hadoop calls this by reflection. */
  public SplitplanInputFormat() {}

  @Override
  public List<InputSplit> getSplits(JobContext job) throws IOException, InterruptedException {
    Configuration conf = job.getConfiguration();
    // FileInputFormat does this while listing. Without it, tasks cannot read a secured HDFS.
    TokenCache.obtainTokensForNamenodes(job.getCredentials(), FileInputFormat.getInputPaths(job), conf);

    SplitplanClient client = connect(conf);
    String id = conf.get(JOB_ID) == null ? client.submit(JobSpec.of(job)) : conf.getTrimmed(JOB_ID);
    LOG.info("Waiting for splitplan job {}", id);
    Replies.Status status = client.await(id);
    if (status.summary.aligned) {
      throw new IOException("splitplan job " + id + " is aligned to records, and Hadoop's reader would drop "
          + "the first line of its ranges. Plan it again without `records`.");
    }
    status.warnings.forEach(warning -> LOG.warn("{}: {}", warning.code, warning.message));
    conf.setLong(FileInputFormat.NUM_INPUT_FILES, status.summary.files);

    List<Replies.Split> planned = client.splits(id);
    // Mappers cast their split, so all of a job's splits have one class.
    boolean combined = readsCombinedSplits(conf) || planned.stream().anyMatch(split -> split.ranges.size() != 1);
    List<InputSplit> splits = new ArrayList<>(planned.size());
    planned.forEach(split -> splits.add(combined ? combineFileSplit(split) : fileSplit(split)));
    return splits;
  }

  @Override
  @SuppressWarnings("unchecked")
  public RecordReader<K, V> createRecordReader(InputSplit split, TaskAttemptContext task)
      throws IOException, InterruptedException {
    Configuration conf = task.getConfiguration();
    if (split instanceof CombineFileSplit && !readsCombinedSplits(conf)) {
      var rangeReader = (Class<? extends RecordReader<K, V>>) (Class<?>) RangeReader.class;
      return new CombineFileRecordReader<>((CombineFileSplit) split, task, rangeReader);
    }
    return SplitplanInputFormat.<K, V>format(conf).createRecordReader(split, task);
  }

  static Class<?> formatClass(Configuration conf) {
    return conf.getClass(FORMAT, TextInputFormat.class, FileInputFormat.class);
  }

  @SuppressWarnings("unchecked")
  private static <K, V> FileInputFormat<K, V> format(Configuration conf) {
    return (FileInputFormat<K, V>) ReflectionUtils.newInstance(formatClass(conf), conf);
  }

  private static boolean readsCombinedSplits(Configuration conf) {
    return CombineFileInputFormat.class.isAssignableFrom(formatClass(conf));
  }

  private static SplitplanClient connect(Configuration conf) throws IOException {
    String url = conf.getTrimmed(URL, "");
    if (!url.matches("https?://.+")) {
      throw new IOException("Set " + URL + " to the splitplan server, such as http://127.0.0.1:8080.");
    }
    // The token itself is never a setting: job.xml is copied to every node and into the job history.
    String tokenFile = conf.getTrimmed(TOKEN_FILE);
    String token = tokenFile == null
        ? System.getenv().getOrDefault(TOKEN_VARIABLE, "")
        : Files.readString(java.nio.file.Path.of(tokenFile));
    long timeout = conf.getTimeDuration(TIMEOUT, "10m", TimeUnit.SECONDS);
    String caFile = conf.getTrimmed(CA_FILE, System.getenv().getOrDefault(CA_FILE_VARIABLE, ""));
    return new SplitplanClient(url, token.strip(), caFile, Duration.ofSeconds(timeout));
  }

  private static FileSplit fileSplit(Replies.Split split) {
    Replies.Range range = split.ranges.get(0);
    return new FileSplit(new Path(range.path), range.start, range.length, split.hosts, split.cached_hosts);
  }

  private static CombineFileSplit combineFileSplit(Replies.Split split) {
    return new CombineFileSplit(
        split.ranges.stream().map(range -> new Path(range.path)).toArray(Path[]::new),
        split.ranges.stream().mapToLong(range -> range.start).toArray(),
        split.ranges.stream().mapToLong(range -> range.length).toArray(),
        split.hosts);
  }

  /** Reads one range of a split. {@link CombineFileRecordReader} calls the constructor by reflection. */
  private static final class RangeReader<K, V> extends CombineFileRecordReaderWrapper<K, V> {
    RangeReader(CombineFileSplit split, TaskAttemptContext task, Integer range)
        throws IOException, InterruptedException {
      super(SplitplanInputFormat.<K, V>format(task.getConfiguration()), split, task, range);
    }
  }
}
