package splitplan.interop;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Map;

/** Answers one JSON command a line, so that one warm JVM serves a whole test run. */
final class CommandLoop {
  static final ObjectMapper JSON = new ObjectMapper();

  /** Takes the request and returns anything that Jackson can write. */
  interface Command {
    Object run(JsonNode request) throws Exception;
  }

  private CommandLoop() {}

  /** Returns when standard input ends. */
  static void serve(Map<String, Command> commands) throws IOException {
    PrintStream replies = System.out;
    // Hadoop prints to standard output here and there.
    System.setOut(System.err);
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      JsonNode request = JSON.readTree(line);
      replies.write(JSON.writeValueAsBytes(answer(commands, request)));
      replies.write('\n');
      replies.flush();
    }
  }

  private static Map<String, Object> answer(Map<String, Command> commands, JsonNode request) {
    try {
      Command command = commands.get(request.get("command").asText());
      return Collections.singletonMap("result", command.run(request));
    } catch (Exception | LinkageError failure) {
      failure.printStackTrace();
      return Map.of("failure", failure.toString());
    }
  }
}
