package splitplan.interop;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.split.TezGroupedSplit;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.net.CachedDNSToSwitchMapping;
import org.apache.hadoop.net.NetworkTopology;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.TezUncheckedException;
import org.apache.tez.dag.api.UserPayload;
import org.apache.tez.mapreduce.common.MRInputAMSplitGenerator;
import org.apache.tez.mapreduce.protos.MRRuntimeProtos.MRInputUserPayloadProto;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.InputInitializerContext;
import org.apache.tez.runtime.api.events.InputDataInformationEvent;

/** Runs Tez's own split generator on a spec, as the DAGAppMaster would. */
final class TezJob {
  private TezJob() {}

  /** Stands in for a cluster's topology script, with the first rack that the spec states for each host. */
  public static final class DescribedRacks extends CachedDNSToSwitchMapping {
    private static final Map<String, String> RACKS = new HashMap<>();

    public DescribedRacks() {
      super(null);
    }

    static void describe(JsonNode spec) {
      RACKS.clear();
      for (JsonNode file : spec.get("files")) {
        for (JsonNode block : file.path("blocks")) {
          for (int replica = 0; replica < block.path("racks").size(); replica++) {
            RACKS.putIfAbsent(block.get("hosts").get(replica).asText(), block.get("racks").get(replica).asText());
          }
        }
      }
    }

    @Override
    public List<String> resolve(List<String> hosts) {
      return hosts.stream().map(host -> RACKS.getOrDefault(host, NetworkTopology.DEFAULT_RACK)).toList();
    }
  }

  /** The `splits` in task order, or Tez's `error`. {@code conf} names the old API's input format. */
  static Map<String, Object> plan(JsonNode spec, Configuration conf) throws Exception {
    DescribedRacks.describe(spec);
    conf.set("net.topology.node.switch.mapping.impl", DescribedRacks.class.getName());
    conf.setBoolean("mapreduce.tez.input.initializer.serialize.event.payload", false);
    List<Event> events;
    try {
      events = new MRInputAMSplitGenerator(context(conf)).initialize();
    } catch (TezUncheckedException | IllegalArgumentException refusal) {
      return Map.of("error", refusal.getClass().getSimpleName() + ": " + refusal.getMessage());
    }
    ArrayNode splits = CommandLoop.JSON.createArrayNode();
    for (Event event : events) {
      if (event instanceof InputDataInformationEvent task) {
        describe((TezGroupedSplit) task.getDeserializedUserPayload(), splits.addObject().put("index", task.getSourceIndex()));
      }
    }
    return Map.of("splits", splits);
  }

  /** A queue with a megabyte for each slot, and tasks of one megabyte. */
  private static InputInitializerContext context(Configuration conf) throws Exception {
    var payload = MRInputUserPayloadProto.newBuilder()
        .setConfigurationBytes(TezUtils.createByteStringFromConf(new Configuration(false)))
        .setGroupingEnabled(true)
        .setSortSplitsEnabled(true);
    Map<String, Object> answers = Map.of(
        "getInputName", "input",
        "getInputUserPayload", UserPayload.create(payload.build().toByteString().asReadOnlyByteBuffer()),
        "getVertexConfiguration", conf,
        "getVertexTaskResource", Resource.newInstance(1, 1),
        "getTotalAvailableResource", Resource.newInstance(Integer.parseInt(conf.get("splitplan.tez.slots")), 1));
    return (InputInitializerContext) Proxy.newProxyInstance(
        TezJob.class.getClassLoader(),
        new Class<?>[] {InputInitializerContext.class},
        (proxy, method, arguments) -> answers.get(method.getName()));
  }

  private static void describe(TezGroupedSplit group, ObjectNode json) throws Exception {
    json.put("length", group.getLength());
    json.putPOJO("hosts", group.getLocations() == null ? List.of() : List.of(group.getLocations()));
    json.putArray("cached_hosts");
    List<InputSplit> members = new ArrayList<>();
    group.getGroupedSplits().forEach(member -> members.add((InputSplit) member));
    ArrayNode ranges = json.putArray("ranges");
    SplitJson.toTree(members).forEach(member -> ranges.add(member.get("ranges").get(0)));
  }
}
