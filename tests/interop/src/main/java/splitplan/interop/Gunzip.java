package splitplan.interop;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.GZIPInputStream;

/** Writes the text of each gzip file that it is given to standard output. */
public final class Gunzip {
  private Gunzip() {}

  public static void main(String[] paths) throws IOException {
    for (String path : paths) {
      try (InputStream text = new GZIPInputStream(Files.newInputStream(Path.of(path)))) {
        text.transferTo(System.out);
      }
    }
    System.out.flush();
  }
}
