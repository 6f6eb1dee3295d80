import java.io.*;
import java.security.Permission;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.Function;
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
      case "flush" -> {
        do flush(admin, TableName.valueOf(args[0]));
        while (megabytes(admin, TableName.valueOf(args[0]), RegionMetrics::getMemStoreSize) > 0);
      }
      case "keep-flushing" -> {
        flusher = Executors.newSingleThreadScheduledExecutor();
        flusher.scheduleAtFixedRate(() -> flush(admin, TableName.valueOf(args[0])), 1, 2, TimeUnit.SECONDS);
      }
      case "stop-flushing" -> {
        flusher.shutdown();
        flusher.awaitTermination(1, TimeUnit.MINUTES);
      }
      case "megabytes" -> {
        return "" + megabytes(admin, TableName.valueOf(args[0]), RegionMetrics::getStoreFileSize);
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
    return "";
  }

  private static double megabytes(Admin admin, TableName table, Function<RegionMetrics, Size> size) throws IOException {
    double sum = 0;
    for (ServerName server : admin.getRegionServers()) {
      for (RegionMetrics region : admin.getRegionMetrics(server, table)) sum += size.apply(region).get(Size.Unit.MEGABYTE);
    }
    return sum;
  }

  /** Asks each region, since HBase's procedure for a whole table may never end if one is flushing already. */
  private static void flush(Admin admin, TableName table) {
    try {
      for (RegionInfo region : admin.getRegions(table)) admin.flushRegion(region.getRegionName());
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
