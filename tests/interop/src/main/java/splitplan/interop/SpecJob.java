package splitplan.interop;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.task.JobContextImpl;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.hadoop.util.StringUtils;

/** A splitplan spec as a Hadoop job. */
final class SpecJob {
  private static final String OLD_API_PACKAGE = "org.apache.hadoop.mapred.";
  private static final String OLD_FORMAT_KEY = "mapred.input.format.class";
  private static final Map<String, String> FORMAT_OF_PLANNER = Map.of(
      "mapreduce", "org.apache.hadoop.mapreduce.lib.input.TextInputFormat",
      "mapred", "org.apache.hadoop.mapred.TextInputFormat",
      "tez", "org.apache.hadoop.mapred.TextInputFormat",
      "combine", "org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat",
      "nline", "org.apache.hadoop.mapreduce.lib.input.NLineInputFormat");
  private static final Map<String, String> KEY_OF_FIELD =
      Map.of("min_size", FileInputFormat.SPLIT_MINSIZE, "max_size", FileInputFormat.SPLIT_MAXSIZE);

  /** Copied for each job, since parsing Hadoop's default files takes longer than planning. */
  private static final JobConf DEFAULTS = new JobConf();

  static {
    DEFAULTS.size();
  }

  private final JobConf conf = new JobConf(DEFAULTS);

  /** Inline files must be given to {@link DescribedFileSystem} first. */
  SpecJob(JsonNode spec) {
    spec.path("conf").properties().forEach(entry -> conf.set(entry.getKey(), entry.getValue().asText()));
    KEY_OF_FIELD.forEach((field, key) -> {
      if (spec.has(field)) {
        conf.set(key, spec.get(field).asText());
      }
    });
    if (spec.has("inputs")) {
      List<String> inputs = new ArrayList<>();
      spec.get("inputs").forEach(input -> inputs.add(StringUtils.escapeString(input.asText())));
      conf.set(FileInputFormat.INPUT_DIR, String.join(",", inputs));
    } else {
      DescribedFileSystem.useAsInput(conf);
    }
    String ofPlanner = FORMAT_OF_PLANNER.get(spec.path("planner").asText("mapreduce"));
    String format = conf.get(MRJobConfig.INPUT_FORMAT_CLASS_ATTR, conf.get(OLD_FORMAT_KEY, ofPlanner));
    conf.setUseNewMapper(!format.startsWith(OLD_API_PACKAGE));
    conf.set(conf.getUseNewMapper() ? MRJobConfig.INPUT_FORMAT_CLASS_ATTR : OLD_FORMAT_KEY, format);
  }

  Configuration conf() {
    return conf;
  }

  /** The splits in the order of {@code getSplits}. The stock old-API splits extend the new class. */
  List<InputSplit> getSplits() throws IOException, InterruptedException, ClassNotFoundException {
    if (conf.getUseNewMapper()) {
      JobContext job = context();
      return ReflectionUtils.newInstance(job.getInputFormatClass(), conf).getSplits(job);
    }
    return Arrays.stream(conf.getInputFormat().getSplits(conf, conf.getNumMapTasks()))
        .map(InputSplit.class::cast)
        .toList();
  }

  /** The stable longest-first sort of {@code JobSubmitter}. */
  static List<InputSplit> inTaskOrder(List<InputSplit> planned) {
    List<InputSplit> tasks = new ArrayList<>(planned);
    tasks.sort((a, b) -> Long.compare(SplitJson.length(b), SplitJson.length(a)));
    return tasks;
  }

  /** Runs {@code JobSubmitter.writeSplits}, which is private, into {@link DescribedFileSystem}. */
  void writeStagingFiles() throws IOException, ReflectiveOperationException {
    conf.setClass("fs.described.impl", DescribedFileSystem.class, FileSystem.class);
    Path staging = new Path(DescribedFileSystem.ROOT + "staging");
    Class<?> submitter = Class.forName("org.apache.hadoop.mapreduce.JobSubmitter");
    var constructor = submitter.getDeclaredConstructor(FileSystem.class, ClientProtocol.class);
    var writeSplits = submitter.getDeclaredMethod("writeSplits", JobContext.class, Path.class);
    constructor.setAccessible(true);
    writeSplits.setAccessible(true);
    writeSplits.invoke(constructor.newInstance(staging.getFileSystem(conf), null), context(), staging);
  }

  private JobContext context() {
    return new JobContextImpl(conf, new JobID());
  }
}
