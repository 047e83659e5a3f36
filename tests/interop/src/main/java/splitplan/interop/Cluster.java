package splitplan.interop;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;

/** Runs HDFS, and YARN on request, until standard input ends. The arguments are a folder and settings as JSON. */
public final class Cluster {
  private Cluster() {}

  public static void main(String[] args) throws IOException {
    var replies = System.out;
    System.setOut(System.err);
    try (var hdfs = new Hdfs(new File(args[0], "hdfs"), CommandLoop.JSON.readTree(args[1]));
        var yarn = new Yarn()) {
      System.setOut(replies);
      CommandLoop.serve(Map.of(
          "describe", request -> hdfs.describe(),
          "create", hdfs::create,
          "stop_datanode", request -> hdfs.stopDataNode(request.get("host").asText()),
          "shell", request -> hdfs.shell(request.get("args")),
          "fsck", request -> hdfs.fsck(request.get("args")),
          "start_yarn", request -> yarn.start(hdfs.conf(), Path.of(request.get("site").asText())),
          "plan", request -> Oracle.plan(request.get("spec"))));
    }
    // Some of Hadoop's threads outlive its shutdown.
    System.exit(0);
  }
}
