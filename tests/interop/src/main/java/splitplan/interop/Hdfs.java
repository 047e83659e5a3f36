package splitplan.interop;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream.SyncFlag;
import org.apache.hadoop.hdfs.tools.DFSck;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** A real NameNode with four DataNodes on two racks, all on loopback. */
final class Hdfs implements AutoCloseable {
  /** Addresses serve as host names, so that any client can follow a WebHDFS redirect to one. */
  private static final String[] HOSTS = {"127.0.0.11", "127.0.0.12", "127.0.0.13", "127.0.0.14"};
  private static final String[] RACKS = {"/rack0", "/rack0", "/rack1", "/rack1"};
  /** The only stock policy that fits on four nodes. */
  private static final String ERASURE_CODING = "XOR-2-1-1024k";

  private final MiniDFSCluster cluster;
  private final DistributedFileSystem fs;

  Hdfs(File folder, JsonNode settings) throws IOException {
    var conf = new HdfsConfiguration();
    conf.setLong("dfs.namenode.fs-limits.min-block-size", 512);
    conf.setBoolean("dfs.namenode.redundancy.considerLoad", false);
    settings.properties().forEach(entry -> conf.set(entry.getKey(), entry.getValue().asText()));
    var dataNodes = new Configuration[HOSTS.length];
    for (int i = 0; i < HOSTS.length; i++) {
      dataNodes[i] = new Configuration(false);
      dataNodes[i].set("dfs.datanode.address", "127.0.0.1:0");
      dataNodes[i].set("dfs.datanode.ipc.address", "127.0.0.1:0");
      // MiniDFSCluster resolves each host name to localhost, so binding to the address takes an alias.
      NetUtils.addStaticResolution("datanode" + i, HOSTS[i]);
      dataNodes[i].set("dfs.datanode.http.address", "datanode" + i + ":0");
    }
    cluster = new MiniDFSCluster.Builder(conf, folder)
        .numDataNodes(HOSTS.length)
        .hosts(HOSTS)
        .racks(RACKS)
        .checkDataNodeAddrConfig(true)
        .dataNodeConfOverlays(dataNodes)
        .build();
    cluster.waitActive();
    fs = cluster.getFileSystem();
    fs.enableErasureCodingPolicy(ERASURE_CODING);
  }

  Configuration conf() {
    return new Configuration(fs.getConf());
  }

  Map<String, Object> describe() {
    Map<String, String> racks = new HashMap<>();
    for (int i = 0; i < HOSTS.length; i++) {
      racks.put(HOSTS[i], RACKS[i]);
    }
    return Map.of(
        "authority", fs.getUri().getAuthority(),
        "webhdfs", "http://127.0.0.1:" + cluster.getNameNode().getHttpAddress().getPort(),
        "user", System.getProperty("user.name"),
        "racks", racks);
  }

  long create(JsonNode file) throws IOException {
    var builder = fs.createFile(new Path(file.get("path").asText()))
        .recursive()
        .blockSize(file.get("block_size").asLong());
    if (file.get("erasure_coded").asBoolean()) {
      builder.ecPolicyName(ERASURE_CODING);
    } else {
      builder.replication((short) file.get("replication").asInt());
    }
    FSDataOutputStream out = builder.build();
    out.write(file.get("data").binaryValue());
    long length = out.getPos();
    if (!file.get("leave_open").asBoolean()) {
      out.close();
    } else if (file.get("flush").asBoolean()) {
      ((HdfsDataOutputStream) out).hsync(EnumSet.noneOf(SyncFlag.class));
    }
    return length;
  }

  /** Stops a DataNode. The NameNode takes it for alive for ten minutes more. */
  boolean stopDataNode(String host) {
    var nodes = cluster.getDataNodes();
    for (int i = 0; i < nodes.size(); i++) {
      if (nodes.get(i).getDatanodeHostname().equals(host)) {
        return cluster.stopDataNode(i) != null;
      }
    }
    return false;
  }

  String shell(JsonNode args) throws Exception {
    return run(out -> new FsShell(conf()), args);
  }

  String fsck(JsonNode args) throws Exception {
    return run(out -> {
      try {
        return new DFSck(conf(), out);
      } catch (IOException failure) {
        throw new IllegalStateException(failure);
      }
    }, args);
  }

  /** Runs one of Hadoop's command-line tools and returns its standard output. */
  private String run(Function<PrintStream, Tool> tool, JsonNode args) throws Exception {
    var printed = new ByteArrayOutputStream();
    PrintStream original = System.out;
    try (var out = new PrintStream(printed, true, StandardCharsets.UTF_8)) {
      System.setOut(out);
      int status = ToolRunner.run(tool.apply(out), CommandLoop.JSON.treeToValue(args, String[].class));
      if (status != 0) {
        throw new IOException(args + " exited with " + status + ": " + printed);
      }
    } finally {
      System.setOut(original);
    }
    return printed.toString(StandardCharsets.UTF_8);
  }

  @Override
  public void close() {
    cluster.shutdown();
  }
}
