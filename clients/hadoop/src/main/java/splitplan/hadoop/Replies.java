package splitplan.hadoop;

import java.util.List;

/** The parts of splitplan's JSON that this client reads, under their names on the wire. */
final class Replies {
  private Replies() {}

  static final class Status {
    public String id;
    public String state;
    public boolean complete;
    public boolean successful;
    public Summary summary;
    public List<Warning> warnings = List.of();
    public Problem error;
  }

  static final class Summary {
    public long files;
    public boolean aligned;
  }

  static final class Warning {
    public String code;
    public String message;
  }

  static final class Problem {
    public String code;
    public String detail;

    @Override
    public String toString() {
      return detail + " (" + code + ")";
    }
  }

  static final class Page {
    public List<Split> splits;
    public Long next_offset;
  }

  static final class Split {
    public String[] hosts;
    public String[] cached_hosts;
    public List<Range> ranges;
  }

  static final class Range {
    public String path;
    public long start;
    public long length;
  }
}
