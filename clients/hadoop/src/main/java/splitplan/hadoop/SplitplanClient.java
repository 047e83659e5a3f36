package splitplan.hadoop;

import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import javax.net.ssl.SSLHandshakeException;
import org.apache.hadoop.util.JsonSerialization;

/**
 * The calls to a splitplan server. JSON goes through {@link JsonSerialization}, since Jackson has
 * one package name in a Hadoop installation and another in Hadoop's shaded jars.
 */
final class SplitplanClient {
  private static final int PAGE_SIZE = 10_000;
  /** A busy server, one without its database, and a proxy that has lost a replica. */
  private static final Set<Integer> PASSING_FAILURES = Set.of(429, 502, 503, 504);
  private static final Duration RETRY_PAUSE = Duration.ofSeconds(1);
  private static final Duration LONG_POLL = Duration.ofSeconds(20);
  private static final Duration REQUEST_TIMEOUT = Duration.ofSeconds(60);

  private final HttpClient http;
  private final String url;
  private final String token;
  private final Duration timeout;
  private final Instant deadline;
  private boolean hasAnswered;

  /** The token is empty for a server that asks for none, and the CA file for one that Java trusts. */
  SplitplanClient(String url, String token, String caFile, Duration timeout) throws IOException {
    // The JDK would quote a bad header value in its exception.
    if (!token.matches("[ -~]*")) {
      throw new IOException("The splitplan token must be one line of printable ASCII.");
    }
    // It follows no redirect, so the token reaches this server only.
    HttpClient.Builder builder = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1);
    this.http = (caFile.isEmpty() ? builder : builder.sslContext(Trust.only(Path.of(caFile)))).build();
    this.url = url.replaceAll("/+$", "");
    this.token = token;
    this.timeout = timeout;
    this.deadline = Instant.now().plus(timeout);
  }

  /** Returns the new job's id. */
  String submit(Map<String, Object> spec) throws IOException, InterruptedException {
    byte[] body = new JsonSerialization<>(Object.class, false, false).toBytes(spec);
    HttpRequest.Builder post = request("/v1/jobs")
        .header("Content-Type", "application/json")
        .header("Idempotency-Key", UUID.randomUUID().toString())
        .POST(BodyPublishers.ofByteArray(body));
    return send(post, Replies.Status.class).id;
  }

  /** Returns the status of a job once it has succeeded. */
  Replies.Status await(String id) throws IOException, InterruptedException {
    Replies.Status status;
    do {
      long wait = Math.max(1, Math.min(LONG_POLL.toSeconds(), timeLeft().toSeconds()));
      status = send(request(job(id) + "?wait=" + wait), Replies.Status.class);
    } while (!status.complete && !timeLeft().isNegative());
    if (!status.complete) {
      throw new IOException("splitplan job " + id + " is still " + status.state + " after "
          + timeout.toSeconds() + " s. Raise " + SplitplanInputFormat.TIMEOUT + ", or name the job in "
          + SplitplanInputFormat.JOB_ID + " to go on waiting for it.");
    }
    if (!status.successful) {
      throw new IOException(
          "splitplan job " + id + " ended as " + status.state + (status.error == null ? "" : ": " + status.error));
    }
    return status;
  }

  /** In task order, which Hadoop's own stable sort then keeps. */
  List<Replies.Split> splits(String id) throws IOException, InterruptedException {
    List<Replies.Split> splits = new ArrayList<>();
    Long offset = 0L;
    while (offset != null) {
      String query = "/splits?limit=" + PAGE_SIZE + "&offset=" + offset;
      Replies.Page page = send(request(job(id) + query), Replies.Page.class);
      splits.addAll(page.splits);
      offset = page.next_offset;
    }
    return splits;
  }

  private static String job(String id) {
    return "/v1/jobs/" + URLEncoder.encode(id, StandardCharsets.UTF_8);
  }

  private Duration timeLeft() {
    return Duration.between(Instant.now(), deadline);
  }

  private HttpRequest.Builder request(String route) {
    HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url + route)).timeout(REQUEST_TIMEOUT);
    return token.isEmpty() ? request : request.header("Authorization", "Bearer " + token);
  }

  private <T> T send(HttpRequest.Builder request, Class<T> reply) throws IOException, InterruptedException {
    HttpResponse<byte[]> response = exchange(request.build());
    while (PASSING_FAILURES.contains(response.statusCode()) && retryAfter(response).compareTo(timeLeft()) < 0) {
      Thread.sleep(retryAfter(response).toMillis());
      response = exchange(request.build());
    }
    if (response.statusCode() / 100 == 2) {
      return parse(response, reply);
    }
    boolean isProblem = response.headers().firstValue("Content-Type").orElse("").contains("problem+json");
    throw new IOException("splitplan at " + url + " answered " + response.statusCode()
        + (isProblem ? ": " + parse(response, Replies.Problem.class) : ""));
  }

  /** A server that has answered before may be restarting, so it is waited for. A wrong address fails at once. */
  private HttpResponse<byte[]> exchange(HttpRequest request) throws IOException, InterruptedException {
    while (true) {
      try {
        HttpResponse<byte[]> response = http.send(request, BodyHandlers.ofByteArray());
        hasAnswered = true;
        return response;
      } catch (IOException failure) {
        if (!hasAnswered || timeLeft().compareTo(RETRY_PAUSE) < 0) {
          String fix = failure instanceof SSLHandshakeException
              ? ". If your own CA signed its certificate, set " + SplitplanInputFormat.CA_FILE + "."
              : "";
          throw new IOException("No answer from splitplan at " + url + ": " + failure + fix, failure);
        }
        Thread.sleep(RETRY_PAUSE.toMillis());
      }
    }
  }

  private static Duration retryAfter(HttpResponse<?> response) {
    String seconds = response.headers().firstValue("Retry-After").orElse("");
    return seconds.matches("[1-9][0-9]{0,5}") ? Duration.ofSeconds(Long.parseLong(seconds)) : RETRY_PAUSE;
  }

  private static <T> T parse(HttpResponse<byte[]> response, Class<T> type) throws IOException {
    return new JsonSerialization<>(type, false, false).fromBytes(response.body());
  }
}
