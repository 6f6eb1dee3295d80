import static org.junit.Assert.*;

import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.junit.Test;

/**
 * Writers, counters and scanners that must see no error while regions split, move and merge, and servers die.
 * To have a server killed or started again, it prints "kill PORT" or "start PORT" and waits for a line of input.
 */
public class Churn extends Checks {
  static final int ROWS = 300, WRITERS = 3, COUNTERS = 12;
  static final byte[] COUNTER = b("row150-counter");
  static final Table t = create("churn");

  /** Whatever the server, the asynchronous client asks a dead one for more rows until the scan's time is up. So that is short. */
  static Connection scanning() {
    Configuration conf = HBaseConfiguration.create();
    conf.setInt(HConstants.HBASE_CLIENT_SCANNER_TIMEOUT_PERIOD, 10_000);
    return ASYNC ? connect(conf) : connection;
  }

  final BufferedReader operator = new BufferedReader(new InputStreamReader(System.in));
  final AtomicLongArray acknowledged = new AtomicLongArray(ROWS);
  final Set<Long> sums = ConcurrentHashMap.newKeySet();
  final List<Worker> workers = new ArrayList<>();
  volatile boolean stopping;

  interface Step {
    void run(Table table, long round) throws Exception;
  }

  class Worker {
    final AtomicLong rounds = new AtomicLong();
    final FutureTask<Void> task;

    Worker(Connection over, Step step) {
      task = new FutureTask<>(() -> {
        for (Table own = over.getTable(t.getName()); !stopping; ) step.run(own, rounds.incrementAndGet());
        return null;
      });
      new Thread(task).start();
    }
  }

  static Put version(int row, long version) {
    return put("row%03d".formatted(row), "f:q=" + version, "g:q=" + version);
  }

  /** Each row has one writer, which puts it alone or in a batch that spans regions. */
  void write(Table table, int writer, long round) throws Exception {
    int[] rows = new Random(round).ints(0, ROWS / WRITERS).distinct().limit(round % 2 == 0 ? 20 : 1).map(i -> i * WRITERS + writer).toArray();
    if (rows.length == 1) table.put(version(rows[0], round));
    else table.put(Arrays.stream(rows).mapToObj(row -> version(row, round)).toList());
    for (int row : rows) acknowledged.set(row, round);
  }

  void count(Table table, long round) throws Exception {
    Increment one = new Increment(COUNTER).addColumn(G, b("sum"), 1);
    Object[] results = new Object[1];
    if (round % 2 == 0) table.batch(List.of(one), results);
    else results[0] = table.increment(one);
    assertTrue("two increments came to one sum", sums.add(Bytes.toLong(((Result) results[0]).value())));
  }

  /** No row is skipped, repeated, torn or older than what was acknowledged, even if it comes a cell at a time. */
  void inspect(Table table, long round) throws Exception {
    long[] least = new long[ROWS];
    Arrays.setAll(least, acknowledged::get);
    boolean reversed = round % 2 == 0;
    // After tiny results the asynchronous client pauses, and forgets to go on if the next region answers while it resumes.
    Scan scan = new Scan().addColumn(F, Q).addColumn(G, Q).setReversed(reversed).setCaching(7).setMaxResultSize(round % 3 == 0 && !ASYNC ? 1 : 1 << 20);
    List<Result> rows;
    try {
      rows = scan(table, scan);
    } catch (RetriesExhaustedException e) {
      // That time also limits the retries of a scan that meets a failover. The last, on t, has the default.
      if (!ASYNC || table == t) throw e;
      return;
    }
    if (reversed) Collections.reverse(rows);
    assertEquals(ROWS, rows.size());
    for (int i = 0; i < ROWS; i++) {
      long seen = Long.parseLong(text(rows.get(i).value()));
      assertEquals("row%03d f:q=%d g:q=%2$d".formatted(i, seen), text(rows.get(i).getRow()) + " " + cells(rows.get(i)));
      assertTrue("row " + i + " went back from " + least[i] + " to " + seen, seen >= least[i]);
    }
  }

  void awaitProgress() throws Exception {
    for (Worker worker : workers) {
      long before = worker.rounds.get();
      eventually("went on", () -> worker.task.isDone() || worker.rounds.get() > before + 1);
      if (worker.task.isDone()) worker.task.get();
    }
  }

  /** A change is refused while the region is moving. */
  void reshape(Callable<Boolean> done, Callable<Future<Void>> change) throws Exception {
    eventually("changed its regions", () -> {
      try {
        if (!done.call()) change.call().get();
      } catch (IOException | ExecutionException refusal) {
        System.err.println("will try again: " + refusal.getMessage().lines().findFirst().orElse(""));
        Thread.sleep(1000);
      }
      return done.call();
    });
    awaitProgress();
  }

  /** Stoa also splits a hot region by itself, so their number says nothing. */
  static boolean splitAt(byte[] key) throws IOException {
    return regions(t).stream().anyMatch(r -> Bytes.equals(r.getRegion().getStartKey(), key));
  }

  void split(byte[] at) throws Exception {
    reshape(() -> splitAt(at), () -> admin.splitRegionAsync(locate(at).getRegion().getRegionName(), at));
  }

  void mergeFirstTwo() throws Exception {
    byte[] at = regions(t).get(0).getRegion().getEndKey();
    reshape(() -> !splitAt(at), () -> admin.mergeRegionsAsync(regions(t).get(0).getRegion().getRegionName(), locate(at).getRegion().getRegionName(), false));
  }

  void moveCounter(ServerName server) throws Exception {
    eventually("moved the counter", () -> {
      try {
        admin.move(locate(COUNTER).getRegion().getEncodedNameAsBytes(), server);
        return true;
      } catch (UnknownRegionException splitMeanwhile) {
        return false;
      }
    });
    awaitProgress();
  }

  static HRegionLocation locate(byte[] row) throws IOException {
    return connection.getRegionLocator(t.getName()).getRegionLocation(row, true);
  }

  void ask(String action, ServerName server) throws Exception {
    System.out.println("\n" + action + " " + server.getPort());
    assertNotNull(operator.readLine());
    awaitProgress();
  }

  void disturb() throws Exception {
    split(b("row100"));
    split(b("row200"));
    for (ServerName server : admin.getRegionServers()) moveCounter(server);
    // The first to die holds the counter, and the second is the one that the client asks where regions are.
    for (TableName table : List.of(t.getName(), TableName.META_TABLE_NAME)) {
      ServerName victim = connection.getRegionLocator(table).getRegionLocation(COUNTER, table == t.getName()).getServerName();
      ask("kill", victim);
      mergeFirstTwo();
      ask("start", victim);
    }
  }

  @Test public void nothingIsLostOrDoubled() throws Exception {
    for (int row = 0; row < ROWS; row++) t.put(version(row, 0));
    for (int i = 0; i < WRITERS; i++) {
      int writer = i;
      workers.add(new Worker(connection, (table, round) -> write(table, writer, round)));
    }
    for (int i = 0; i < COUNTERS; i++) workers.add(new Worker(connection, this::count));
    for (int i = 0; i < 2; i++) workers.add(new Worker(scanning(), this::inspect));
    disturb();
    stopping = true;
    for (Worker worker : workers) worker.task.get();
    inspect(t, 1);
    System.out.println("\n" + sums.size() + " increments were acknowledged");
    assertEquals(sums.size(), t.incrementColumnValue(COUNTER, G, b("sum"), 0));
  }
}
