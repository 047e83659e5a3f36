package splitplan.interop;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.util.TokenBuffer;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.SplitLocationInfo;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.lib.input.CombineFileSplit;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/** Writes Hadoop's splits in the shape of a splitplan manifest. */
final class SplitJson {
  private final JsonGenerator out;
  private Path lastPath;
  private String lastPathText;

  SplitJson(JsonGenerator out) {
    this.out = out;
  }

  static JsonNode toTree(List<InputSplit> splits) throws IOException, InterruptedException {
    try (var buffer = new TokenBuffer(CommandLoop.JSON, false)) {
      var writer = new SplitJson(buffer);
      buffer.writeStartArray();
      for (int index = 0; index < splits.size(); index++) {
        writer.write(index, splits.get(index));
      }
      buffer.writeEndArray();
      return CommandLoop.JSON.readTree(buffer.asParser());
    }
  }

  static long length(InputSplit split) {
    try {
      return split.getLength();
    } catch (IOException | InterruptedException failure) {
      throw new IllegalStateException(failure);
    }
  }

  void write(int index, InputSplit split) throws IOException, InterruptedException {
    out.writeStartObject();
    out.writeNumberField("index", index);
    out.writeNumberField("length", length(split));
    writeHosts(split);
    out.writeArrayFieldStart("ranges");
    if (split instanceof CombineFileSplit group) {
      for (int i = 0; i < group.getNumPaths(); i++) {
        writeRange(group.getPath(i), group.getOffset(i), group.getLength(i));
      }
    } else if (split instanceof org.apache.hadoop.mapred.FileSplit range) {
      writeRange(range.getPath(), range.getStart(), range.getLength());
    } else {
      FileSplit range = (FileSplit) split;
      writeRange(range.getPath(), range.getStart(), range.getLength());
    }
    out.writeEndArray();
    out.writeEndObject();
  }

  private void writeHosts(InputSplit split) throws IOException, InterruptedException {
    out.writeArrayFieldStart("hosts");
    String[] hosts = split.getLocations();
    // A CombineFileSplit that was read from job.split has null for its hosts.
    if (hosts != null) {
      for (String host : hosts) {
        out.writeString(host);
      }
    }
    out.writeEndArray();
    out.writeArrayFieldStart("cached_hosts");
    SplitLocationInfo[] locations = split.getLocationInfo();
    if (locations != null) {
      for (SplitLocationInfo location : locations) {
        if (location.isInMemory()) {
          out.writeString(location.getLocation());
        }
      }
    }
    out.writeEndArray();
  }

  private void writeRange(Path path, long start, long length) throws IOException {
    // Path.toString builds a new string each time, which would slow Hadoop in the benchmark.
    if (path != lastPath) {
      lastPath = path;
      lastPathText = path.toString();
    }
    out.writeStartObject();
    out.writeStringField("path", lastPathText);
    out.writeNumberField("start", start);
    out.writeNumberField("length", length);
    out.writeEndObject();
  }
}
