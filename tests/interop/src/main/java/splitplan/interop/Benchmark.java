package splitplan.interop;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.mapreduce.InputSplit;

/** Times Hadoop's getSplits, its sort and writing NDJSON. See tests/interop/hadoop-bench. */
public final class Benchmark {
  private static final double WARM_UP_SECONDS = 10;

  private record Run(double seconds, int splits, long bytes) {}

  private Benchmark() {}

  public static void main(String[] args) throws Exception {
    SpecJob job = load(new File(args[0]));
    Run last;
    double warmedFor = 0;
    do {
      last = run(job);
      warmedFor += last.seconds;
    } while (warmedFor < WARM_UP_SECONDS);

    var seconds = new double[Integer.parseInt(args[1])];
    for (int i = 0; i < seconds.length; i++) {
      // No run pays for the garbage of the one before.
      System.gc();
      seconds[i] = run(job).seconds;
    }
    Arrays.sort(seconds);
    System.out.println(CommandLoop.JSON.createObjectNode()
        .put("seconds", (seconds[(seconds.length - 1) / 2] + seconds[seconds.length / 2]) / 2)
        .put("splits", last.splits)
        .put("bytes", last.bytes)
        .put("peak_rss_bytes", peakResidentBytes())
        .put("live_heap_bytes", liveHeapBytes(job)));
  }

  private static Run run(SpecJob job) throws Exception {
    var sink = new ByteCounter();
    long start = System.nanoTime();
    List<InputSplit> splits = SpecJob.inTaskOrder(job.getSplits());
    try (JsonGenerator out = CommandLoop.JSON.createGenerator(sink)) {
      out.setRootValueSeparator(null);
      var writer = new SplitJson(out);
      for (int index = 0; index < splits.size(); index++) {
        writer.write(index, splits.get(index));
        out.writeRaw('\n');
      }
    }
    return new Run((System.nanoTime() - start) / 1e9, splits.size(), sink.count);
  }

  /** Reads the files one at a time, so that no JSON tree counts towards Hadoop's memory. */
  private static SpecJob load(File spec) throws IOException {
    ObjectNode settings = CommandLoop.JSON.createObjectNode();
    try (JsonParser in = CommandLoop.JSON.createParser(spec)) {
      in.nextToken();
      for (String field = in.nextFieldName(); field != null; field = in.nextFieldName()) {
        in.nextToken();
        if (field.equals("files")) {
          in.skipChildren();
        } else {
          settings.set(field, in.readValueAsTree());
        }
      }
    }
    // A second pass, since block_size may follow the files.
    try (JsonParser in = CommandLoop.JSON.createParser(spec)) {
      in.nextToken();
      for (String field = in.nextFieldName(); field != null; field = in.nextFieldName()) {
        in.nextToken();
        if (!field.equals("files")) {
          in.skipChildren();
          continue;
        }
        while (in.nextToken() == JsonToken.START_OBJECT) {
          DescribedFileSystem.add(in.readValueAsTree(), settings);
        }
      }
    }
    return new SpecJob(settings);
  }

  /** What the input and its splits occupy. The peak is higher by the garbage that the JVM lets gather. */
  private static long liveHeapBytes(SpecJob job) throws Exception {
    List<InputSplit> splits = job.getSplits();
    System.gc();
    long used = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    Reference.reachabilityFence(splits);
    return used;
  }

  private static long peakResidentBytes() throws IOException {
    for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
      if (line.startsWith("VmHWM:")) {
        return Long.parseLong(line.replaceAll("\\D", "")) * 1024;
      }
    }
    throw new IOException("/proc/self/status has no VmHWM");
  }

  private static final class ByteCounter extends OutputStream {
    private long count;

    @Override
    public void write(int value) {
      count++;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
      count += length;
    }
  }
}
