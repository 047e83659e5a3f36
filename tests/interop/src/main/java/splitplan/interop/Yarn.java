package splitplan.interop;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.v2.MiniMRYarnCluster;

/** A ResourceManager, one NodeManager and a history server. Containers are real JVMs. */
final class Yarn implements AutoCloseable {
  private static final String SMALL_JVM = "-Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1";

  private MiniMRYarnCluster cluster;

  /** Starts YARN over HDFS, and writes the site file with which a job finds both. */
  String start(Configuration conf, Path site) throws IOException {
    conf.set("yarn.app.mapreduce.am.staging-dir", "/staging");
    conf.set("yarn.app.mapreduce.am.command-opts", SMALL_JVM);
    conf.set("mapreduce.map.java.opts", SMALL_JVM);
    conf.set("mapreduce.reduce.java.opts", SMALL_JVM);
    conf.setInt("mapreduce.task.io.sort.mb", 8);
    // A speculative attempt would count as one more launched task.
    conf.setBoolean("mapreduce.map.speculative", false);
    conf.setBoolean("mapreduce.reduce.speculative", false);
    conf.setBoolean("yarn.nodemanager.disk-health-checker.enable", false);
    // Even with that check off, YARN refuses a disk that is over 90% full, however much room it has.
    conf.setFloat("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", 100);
    cluster = new MiniMRYarnCluster("yarn", 1);
    cluster.init(conf);
    cluster.start();
    try (OutputStream out = Files.newOutputStream(site)) {
      cluster.getConfig().writeXml(out);
    }
    return site.toString();
  }

  @Override
  public void close() {
    if (cluster != null) {
      cluster.stop();
    }
  }
}
