package splitplan.interop;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocatedFileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/**
 * Shows a spec's inline files to the engines, so that their stock classes plan them unchanged.
 * The files have lengths and block locations but no bytes. What is written stays in memory.
 */
public final class DescribedFileSystem extends FileSystem {
  static final String ROOT = "described:///";
  private static final long DEFAULT_BLOCK_SIZE = 128L << 20;
  private static final String[] NONE = {};

  private static final List<LocatedFileStatus> FILES = new ArrayList<>();
  private static final Map<String, ByteArrayOutputStream> WRITTEN = new HashMap<>();

  /** Replaces every file with those of a spec. Spark's oracle calls this through Py4J. */
  public static void describe(String spec) throws IOException {
    describe(CommandLoop.JSON.readTree(spec));
  }

  static void describe(JsonNode spec) {
    FILES.clear();
    for (JsonNode file : spec.get("files")) {
      add(file, spec);
    }
  }

  static void add(JsonNode file, JsonNode spec) {
    long length = file.get("length").asLong();
    long blockSize = file.path("block_size").asLong(spec.path("block_size").asLong(DEFAULT_BLOCK_SIZE));
    BlockLocation[] blocks =
        file.has("blocks") ? statedBlocks(file.get("blocks")) : regularBlocks(length, blockSize);
    Path path = new Path(file.get("path").asText());
    FILES.add(new LocatedFileStatus(new FileStatus(length, false, 3, blockSize, 0, path), blocks));
  }

  /** Makes this the default file system, with every described file as the job's input. */
  static void useAsInput(Configuration conf) {
    conf.setClass("fs.described.impl", DescribedFileSystem.class, FileSystem.class);
    conf.set(FS_DEFAULT_NAME_KEY, ROOT);
    conf.set("mapreduce.input.fileinputformat.inputdir", "/");
  }

  static byte[] written(String name) {
    return WRITTEN.get(name).toByteArray();
  }

  private static BlockLocation[] regularBlocks(long length, long blockSize) {
    var blocks = new BlockLocation[length == 0 ? 0 : Math.toIntExact((length - 1) / blockSize + 1)];
    for (int i = 0; i < blocks.length; i++) {
      long offset = i * blockSize;
      blocks[i] = new BlockLocation(NONE, NONE, offset, Math.min(blockSize, length - offset));
    }
    return blocks;
  }

  private static BlockLocation[] statedBlocks(JsonNode stated) {
    var blocks = new BlockLocation[stated.size()];
    for (int i = 0; i < blocks.length; i++) {
      JsonNode block = stated.get(i);
      String[] hosts = strings(block.path("hosts"));
      String[] topology = strings(block.path("racks"));
      for (int replica = 0; replica < topology.length; replica++) {
        topology[replica] += "/" + hosts[replica];
      }
      blocks[i] = new BlockLocation(hosts, hosts, strings(block.path("cached_hosts")), topology,
          block.get("offset").asLong(), block.get("length").asLong(), false);
    }
    return blocks;
  }

  private static String[] strings(JsonNode array) {
    var strings = new String[array.size()];
    for (int i = 0; i < strings.length; i++) {
      strings[i] = array.get(i).asText().intern();
    }
    return strings;
  }

  /** Inline files are taken as given: in order, unqualified, with no glob and no filter. */
  @Override
  public FileStatus[] globStatus(Path pattern, PathFilter filter) {
    return FILES.toArray(new FileStatus[0]);
  }

  @Override
  public LocatedFileStatus getFileStatus(Path path) throws FileNotFoundException {
    return FILES.stream()
        .filter(file -> file.getPath().toUri().getPath().equals(path.toUri().getPath()))
        .findFirst()
        .orElseThrow(() -> new FileNotFoundException(path.toString()));
  }

  /** Spark looks its files up again by qualified path. */
  @Override
  public FileStatus[] listStatus(Path path) throws FileNotFoundException {
    LocatedFileStatus file = getFileStatus(path);
    var status = new FileStatus(file.getLen(), false, 3, file.getBlockSize(), 0, makeQualified(path));
    return new FileStatus[] {new LocatedFileStatus(status, file.getBlockLocations())};
  }

  @Override
  public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite,
      int bufferSize, short replication, long blockSize, Progressable progress) {
    var bytes = new ByteArrayOutputStream();
    WRITTEN.put(path.getName(), bytes);
    return new FSDataOutputStream(bytes, null);
  }

  @Override
  public URI getUri() {
    return URI.create(ROOT);
  }

  @Override
  public Path getWorkingDirectory() {
    return new Path(ROOT);
  }

  @Override
  public void setWorkingDirectory(Path path) {
    throw new UnsupportedOperationException("the working directory is the root");
  }

  @Override
  public FSDataInputStream open(Path path, int bufferSize) {
    throw new UnsupportedOperationException("a described file has no bytes");
  }

  @Override
  public FSDataOutputStream append(Path path, int bufferSize, Progressable progress) {
    throw new UnsupportedOperationException("a described file has no bytes");
  }

  @Override
  public boolean rename(Path from, Path to) {
    return false;
  }

  @Override
  public boolean delete(Path path, boolean recursive) {
    return false;
  }

  @Override
  public boolean mkdirs(Path path, FsPermission permission) {
    return false;
  }
}
