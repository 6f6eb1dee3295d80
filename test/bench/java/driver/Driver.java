import java.io.*;
import java.security.Permission;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import site.ycsb.measurements.Measurements;

/**
 * One stock client for all of a cluster's runs, so that it is warm too. It answers
 * each line of its input with a line of numbers, after the seconds of CPU that took.
 */
public class Driver {
  private static ScheduledExecutorService flusher;

  public static void main(String[] none) throws IOException {
    PrintStream answers = System.out;
    System.setOut(System.err);
    var input = new BufferedReader(new InputStreamReader(System.in));
    try (Admin admin = Binding.connect().getAdmin()) {
      for (String line; (line = input.readLine()) != null; ) {
        double before = cpuSeconds();
        String answer = obey(admin, line.split(" "));
        answers.println(cpuSeconds() - before + " " + answer);
      }
    } catch (Exception e) {
      e.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private static double cpuSeconds() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toMillis() / 1e3;
  }

  private static String obey(Admin admin, String[] words) throws Exception {
    String[] args = Arrays.copyOfRange(words, 1, words.length);
    switch (words[0]) {
      case "ycsb" -> ycsb(args);
      case "shape" -> {
        return new Shape(args).run();
      }
      case "no-splits" -> admin.splitSwitch(false, true);
      case "create" -> Binding.create(TableName.valueOf(args[0]), Integer.parseInt(args[1]));
      case "drop" -> Shape.drop(admin, TableName.valueOf(args[0]));
      case "flush" -> admin.flush(TableName.valueOf(args[0]));
      case "compact" -> admin.majorCompact(TableName.valueOf(args[0]));
      case "keep-flushing" -> {
        flusher = Executors.newSingleThreadScheduledExecutor();
        flusher.scheduleAtFixedRate(() -> flush(admin, TableName.valueOf(args[0])), 1, 2, TimeUnit.SECONDS);
      }
      case "stop-flushing" -> {
        flusher.shutdown();
        flusher.awaitTermination(1, TimeUnit.MINUTES);
      }
      case "megabytes" -> {
        double sum = 0;
        for (ServerName server : admin.getRegionServers()) {
          for (RegionMetrics region : admin.getRegionMetrics(server, TableName.valueOf(args[0]))) sum += region.getStoreFileSize().get(Size.Unit.MEGABYTE);
        }
        return "" + sum;
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
    return "";
  }

  private static void flush(Admin admin, TableName table) {
    try {
      admin.flush(table);
    } catch (IOException e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  /** Runs YCSB's own main, which is written to have the JVM to itself. */
  @SuppressWarnings("removal")
  private static void ycsb(String[] args) throws ReflectiveOperationException {
    var measurements = Measurements.class.getDeclaredField("singleton");
    measurements.setAccessible(true);
    measurements.set(null, null);
    System.setSecurityManager(new SecurityManager() {
      @Override public void checkPermission(Permission any) {}

      @Override public void checkPermission(Permission any, Object context) {}

      @Override public void checkExit(int status) {
        throw new SecurityException();
      }
    });
    try {
      site.ycsb.Client.main(args);
    } catch (SecurityException exited) {
      // Its report says how it went.
    } finally {
      System.setSecurityManager(null);
    }
  }
}
