package splitplan.hadoop;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;

/** Describes a Hadoop job to splitplan. */
final class JobSpec {
  /** Only these are sent: a job's configuration also holds passwords and storage keys. */
  private static final String SPLIT_KEYS = "^(mapreduce\\.input\\.fileinputformat\\.(split|input\\.dir)\\..*"
      + "|mapreduce\\.input\\.lineinputformat\\.linespermap|mapreduce\\.job\\.maps"
      + "|splitplan\\.balanced\\.max\\.files|fs\\.\\w+\\.block\\.size)$";

  private JobSpec() {}

  static Map<String, Object> of(JobContext job) throws IOException {
    Configuration conf = job.getConfiguration();
    if (conf.get(FileInputFormat.PATHFILTER_CLASS) != null) {
      throw new IOException("splitplan cannot run the job's PathFilter. Choose the files with globs instead.");
    }
    Map<String, Object> spec = new HashMap<>();
    Map<String, String> settings = conf.getValByRegex(SPLIT_KEYS);
    // splitplan knows Hadoop's defaults, and warns of a setting that the planner ignores.
    settings.keySet().removeIf(key -> isHadoopDefault(conf, key));
    if (conf.get(SplitplanInputFormat.PLANNER) == null) {
      settings.put(MRJobConfig.INPUT_FORMAT_CLASS_ATTR, SplitplanInputFormat.formatClass(conf).getName());
    } else {
      spec.put("planner", conf.getTrimmed(SplitplanInputFormat.PLANNER));
    }
    if (conf.get(SplitplanInputFormat.TASKS) != null) {
      spec.put("tasks", conf.getLong(SplitplanInputFormat.TASKS, 0));
    }
    if (!job.getJobName().isEmpty()) {
      spec.put("name", job.getJobName());
    }
    spec.put("inputs",
        Arrays.stream(FileInputFormat.getInputPaths(job)).map(Path::toString).collect(Collectors.toList()));
    spec.put("conf", settings);
    return spec;
  }

  private static boolean isHadoopDefault(Configuration conf, String key) {
    String[] sources = conf.getPropertySources(key);
    return sources != null && Arrays.stream(sources).anyMatch(source -> source.endsWith("-default.xml"));
  }
}
