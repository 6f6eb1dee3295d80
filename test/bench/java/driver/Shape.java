import java.io.IOException;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.*;
import org.apache.hadoop.hbase.util.Bytes;

/** One operation, which some callers repeat. Its settings are those of the type shape in driver_test.go. */
class Shape {
  private static final byte[] FAMILY = Binding.FAMILY, NOISE = new byte[16 << 20];
  private static final AtomicLong unique = new AtomicLong();

  static {
    var random = new SplittableRandom(1);
    for (int i = 0; i < NOISE.length; i++) NOISE[i] = (byte) (' ' + random.nextInt(64));
  }

  private final String operation, table;
  private final boolean ordered, unlogged;
  private final int callers, millis, first, rows, columns, bytes, batch, tables;
  private final byte[][] names;
  private final AtomicLong next;

  Shape(String[] args) {
    operation = args[0];
    table = args[1];
    ordered = Boolean.parseBoolean(args[2]);
    unlogged = Boolean.parseBoolean(args[3]);
    var numbers = Arrays.stream(args).skip(4).mapToInt(Integer::parseInt).iterator();
    callers = numbers.next();
    millis = numbers.next();
    first = numbers.next();
    rows = numbers.next();
    columns = numbers.next();
    bytes = numbers.next();
    batch = numbers.next();
    tables = numbers.next();
    next = new AtomicLong(first);
    names = new byte[columns][];
    Arrays.setAll(names, i -> Bytes.toBytes("field" + i));
  }

  /** Returns how many rows, cells or calls were done, and in how many seconds. */
  String run() throws Exception {
    long began = System.nanoTime();
    Callable<Long> caller = () -> {
      long done = 0;
      for (long step = 1; step > 0 && System.nanoTime() - began < millis * 1_000_000L; done += step) {
        try (Table t = Binding.connect().getTable(TableName.valueOf(tables > 1 ? table + random(tables) : table))) {
          step = step(t);
        }
      }
      return done;
    };
    ExecutorService pool = Executors.newCachedThreadPool();
    long done = 0;
    for (Future<Long> result : pool.invokeAll(Collections.nCopies(callers, caller))) done += result.get();
    pool.shutdown();
    return done + " " + (System.nanoTime() - began) / 1e9;
  }

  /** Returns zero when there is no more to do. */
  private long step(Table t) throws IOException {
    switch (operation) {
      case "insert", "delete" -> {
        List<Row> changes = new ArrayList<>();
        for (long n = next.getAndAdd(batch), end = Math.min(n + batch, rows); n < end; n++) changes.add(operation.equals("insert") ? put(key(n)) : new Delete(key(n)));
        return send(t, changes);
      }
      case "update", "get" -> {
        List<Row> actions = new ArrayList<>();
        while (actions.size() < batch) actions.add(operation.equals("update") ? put(anyKey()) : new Get(anyKey()));
        return send(t, actions);
      }
      case "get-column" -> expect(t.get(new Get(anyKey()).addColumn(FAMILY, names[random(columns)])).size() == 1);
      case "get-versions" -> expect(t.get(new Get(anyKey()).readAllVersions()).size() > 50);
      case "increment" -> expect(t.incrementColumnValue(anyKey(), FAMILY, names[0], 1, Durability.FSYNC_WAL) > 0);
      case "append" -> expect(t.append(new Append(anyKey()).addColumn(FAMILY, names[0], value())).size() == 1);
      case "check-and-put" -> {
        byte[] key = anyKey();
        expect(t.checkAndMutate(CheckAndMutate.newBuilder(key).ifNotExists(FAMILY, FAMILY).build(put(key))).isSuccess());
      }
      case "scan" -> {
        expect(count(t, new Scan()) == rows - first);
        return rows - first;
      }
      case "scan-filtered" -> { // one value in 64 begins so
        long found = count(t, new Scan().setFilter(new SingleColumnValueFilter(FAMILY, names[columns / 2], CompareOperator.EQUAL, new BinaryPrefixComparator(new byte[] {'A'}))));
        expect(found > rows / 100 && found < rows / 40);
        return rows;
      }
      case "scan-reversed" -> expect(count(t, new Scan().withStartRow(anyKey()).setReversed(true).setLimit(batch)) > 0);
      default -> administer(t.getName());
    }
    return 1;
  }

  private void administer(TableName name) throws IOException {
    String fresh = "fresh" + unique.incrementAndGet();
    try (Admin admin = Binding.connect().getAdmin()) {
      switch (operation) {
        case "create-and-drop" -> Binding.create(TableName.valueOf(fresh), 1);
        case "snapshot-and-clone" -> {
          admin.snapshot(fresh, name);
          admin.cloneSnapshot(fresh, TableName.valueOf(fresh));
          admin.deleteSnapshot(fresh);
        }
        default -> throw new IllegalArgumentException(operation);
      }
      drop(admin, TableName.valueOf(fresh));
    }
  }

  static void drop(Admin admin, TableName name) throws IOException {
    admin.disableTable(name);
    admin.deleteTable(name);
  }

  private int send(Table t, List<Row> actions) throws IOException {
    Object[] results = new Object[actions.size()];
    if (actions.size() != 1) {
      try {
        t.batch(actions, results);
      } catch (InterruptedException e) {
        throw new IOException(e);
      }
    } else if (actions.get(0) instanceof Get get) {
      results[0] = t.get(get);
    } else if (actions.get(0) instanceof Put put) {
      t.put(put);
    } else {
      t.delete((Delete) actions.get(0));
    }
    for (Object result : results) expect(!operation.equals("get") || ((Result) result).size() == columns);
    return actions.size();
  }

  private static long count(Table t, Scan scan) throws IOException {
    long found = 0;
    try (ResultScanner scanner = t.getScanner(scan)) {
      while (scanner.next() != null) found++;
    }
    return found;
  }

  private void expect(boolean right) {
    if (!right) throw new IllegalStateException(operation + " on " + table + " had a wrong result");
  }

  private static int random(int bound) {
    return ThreadLocalRandom.current().nextInt(bound);
  }

  /** Keys are YCSB's or, if ordered, ascend in every region. */
  private byte[] key(long n) {
    return Bytes.toBytes(ordered ? Binding.startOfRegion((int) (n % Binding.REGIONS)) + (100_000_000_000_000L + n) : "user" + site.ycsb.Utils.hash(n));
  }

  private byte[] anyKey() {
    return key(random(rows));
  }

  private byte[] value() {
    int from = random(NOISE.length - bytes);
    return Arrays.copyOfRange(NOISE, from, from + bytes);
  }

  private Put put(byte[] key) {
    Put put = new Put(key).setDurability(unlogged ? Durability.SKIP_WAL : Durability.USE_DEFAULT);
    for (byte[] name : names) put.addColumn(FAMILY, name, value());
    return put;
  }
}
