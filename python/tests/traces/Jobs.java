// Failing JVM jobs, run by record.py.
import java.net.*;
import java.net.http.*;
import java.sql.*;
import java.time.Duration;
import java.util.*;

public class Jobs {
    static final String ID = System.getenv("ID");

    interface Job { void run() throws Exception; }

    static class AuthFilter {
        static void doFilter(int depth, Job job) throws Exception { TimeoutMiddleware.invoke(depth, job); }
    }

    static class TimeoutMiddleware {
        static void invoke(int depth, Job job) throws Exception { RateLimitInterceptor.proceed(depth, job); }
    }

    static class RateLimitInterceptor {
        static void proceed(int depth, Job job) throws Exception {
            if (depth == 0) job.run(); else AuthFilter.doFilter(depth - 1, job);
        }
    }

    static void record(String header, Job job) {
        System.out.println("@@ " + header);
        try { AuthFilter.doFilter(8, job); } catch (Exception e) { e.printStackTrace(System.out); }
    }

    static Job wrapped(String message, Job job) {
        return () -> {
            try { job.run(); } catch (Exception e) { throw new RuntimeException(message, e); }
        };
    }

    static URI uri(String server) { return URI.create(System.getenv("URL_" + server) + "/orders/" + ID); }

    static void get(String server, int millis) throws Exception {
        var request = HttpRequest.newBuilder(uri(server)).timeout(Duration.ofMillis(millis)).build();
        HttpClient.newHttpClient().sendAsync(request, HttpResponse.BodyHandlers.ofString()).get();
    }

    static void sql(String query) throws SQLException {
        String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/postgres?user=worker";
        try (var connection = DriverManager.getConnection(url)) { connection.createStatement().execute(query); }
    }

    public static void main(String[] args) {
        record("null_bug unknown java.lang.NullPointerException", () -> new HashMap<String, String>().get(ID).trim());
        record("refused transient java.net.ConnectException",
            wrapped("Job " + ID + " failed", () -> uri("CLOSED").toURL().openStream()));
        record("request_timeout timeout java.net.http.HttpTimeoutException",
            wrapped("Could not export order " + ID, () -> get("HANG", 1500)));
        record("busy rate_limited java.io.IOException",
            wrapped("Job " + ID + " failed", wrapped("Step failed", () -> uri("BUSY").toURL().openStream())));
        record("foreign_key permanent org.postgresql.util.PSQLException",
            wrapped("could not execute statement", () -> sql("insert into quota values (" + ID + ", 5)")));
        record("missing_table unknown org.postgresql.util.PSQLException",
            wrapped("Job " + ID + " failed", () -> sql("select * from rate_limits where id = " + ID)));
        record("denied_with_suppressed auth org.postgresql.util.PSQLException", () -> {
            try (AutoCloseable metrics = () -> get("HANG", 500)) { sql("delete from payouts where id = " + ID); }
        });
    }
}
