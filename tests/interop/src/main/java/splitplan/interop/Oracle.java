package splitplan.interop;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.LineRecordReader;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitMetaInfo;
import org.apache.hadoop.mapreduce.split.SplitMetaInfoReader;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;
import org.apache.hadoop.util.ReflectionUtils;

/** Hadoop's own answers: how it plans a spec, and what it reads from staging files and splits. */
public final class Oracle {
  private Oracle() {}

  public static void main(String[] args) throws IOException {
    CommandLoop.serve(Map.of(
        "plan", request -> plan(request.get("spec")),
        "read_sites", request -> readSites(request.get("files")),
        "read_lines", request -> readLines(request.get("spec")),
        "read_staging", request -> readStaging(new Path(request.get("folder").asText()))));
  }

  private static Map<String, String> readSites(JsonNode files) {
    var conf = new Configuration(false);
    files.forEach(file -> conf.addResource(new Path(file.asText())));
    return conf.getPropsWithPrefix("");
  }

  private static SpecJob job(JsonNode spec) {
    if (spec.has("files")) {
      DescribedFileSystem.describe(spec);
    }
    return new SpecJob(spec);
  }

  static Map<String, Object> plan(JsonNode spec) throws Exception {
    SpecJob job = job(spec);
    if (spec.path("planner").asText().equals("tez")) {
      return TezJob.plan(spec, job.conf());
    }
    List<InputSplit> planned;
    try {
      planned = job.getSplits();
    } catch (IOException refusal) {
      return Map.of("error", refusal.getClass().getSimpleName() + ": " + refusal.getMessage());
    }
    job.writeStagingFiles();
    return Map.of(
        "planned", SplitJson.toTree(planned),
        "splits", SplitJson.toTree(SpecJob.inTaskOrder(planned)),
        "sha256", Map.of("job.split", sha256("job.split"), "job.splitmetainfo", sha256("job.splitmetainfo")));
  }

  private static String sha256(String stagingFile) throws Exception {
    byte[] digest = MessageDigest.getInstance("SHA-256").digest(DescribedFileSystem.written(stagingFile));
    return HexFormat.of().formatHex(digest);
  }

  /** For each task, the lines that {@link LineRecordReader} gives its mapper, in Base64. */
  private static List<List<byte[]>> readLines(JsonNode spec) throws Exception {
    SpecJob job = job(spec);
    var task = new TaskAttemptContextImpl(job.conf(), new TaskAttemptID());
    List<List<byte[]>> tasks = new ArrayList<>();
    for (JsonNode split : SplitJson.toTree(SpecJob.inTaskOrder(job.getSplits()))) {
      List<byte[]> lines = new ArrayList<>();
      for (JsonNode range : split.get("ranges")) {
        Path path = new Path(range.get("path").asText());
        try (var reader = new LineRecordReader()) {
          reader.initialize(
              new FileSplit(path, range.get("start").asLong(), range.get("length").asLong(), null), task);
          while (reader.nextKeyValue()) {
            lines.add(reader.getCurrentValue().copyBytes());
          }
        }
      }
      tasks.add(lines);
    }
    return tasks;
  }

  /** Reads a staging folder as the MRAppMaster and then each map task do. */
  private static Map<String, Object> readStaging(Path folder) throws Exception {
    var conf = new Configuration(false);
    conf.addResource(new Path(folder, "job.xml"));
    FileSystem disk = FileSystem.getLocal(new Configuration()).getRaw();
    TaskSplitMetaInfo[] tasks = SplitMetaInfoReader.readSplitMetaInfo(new JobID(), disk, conf, folder);
    List<InputSplit> splits = new ArrayList<>();
    for (TaskSplitMetaInfo task : tasks) {
      try (FSDataInputStream in = disk.open(new Path(task.getSplitLocation()))) {
        in.seek(task.getStartOffset());
        Object split = ReflectionUtils.newInstance(Class.forName(Text.readString(in)), conf);
        ((Writable) split).readFields(in);
        splits.add((InputSplit) split);
      }
    }
    JsonNode json = SplitJson.toTree(splits);
    for (int i = 0; i < tasks.length; i++) {
      ((ObjectNode) json.get(i))
          .put("length", tasks[i].getInputDataLength())
          .putPOJO("hosts", tasks[i].getLocations())
          .remove("cached_hosts");
    }
    return Map.of("splits", json, "conf", conf.getPropsWithPrefix(""));
  }
}
