import java.io.IOException;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.*;
import org.apache.hadoop.hbase.util.Bytes;
import site.ycsb.*;

/** Makes the calls that YCSB's hbase2 binding makes with its defaults, which Maven Central does not have. */
public class Binding extends DB {
  static final byte[] FAMILY = Bytes.toBytes("family");
  private static final String NAME = "usertable";
  static final int REGIONS = 6;
  private static Connection connection;

  private Table table;
  private Durability durability;

  static synchronized Connection connect() throws IOException {
    return connection = connection != null ? connection : ConnectionFactory.createConnection(HBaseConfiguration.create());
  }

  /** The boundaries are those that YCSB's guide to HBase advises. */
  static String startOfRegion(int n) {
    return "user" + (1000 + n * (9999 - 1000) / REGIONS);
  }

  /** Creates a table whose writes are synced unless they ask for less. */
  static void create(TableName name, int versions) throws IOException {
    byte[][] splits = new byte[REGIONS - 1][];
    Arrays.setAll(splits, i -> Bytes.toBytes(startOfRegion(i + 1)));
    var family = ColumnFamilyDescriptorBuilder.newBuilder(FAMILY).setMaxVersions(versions).setValue("COMPRESSION", "SNAPPY").build();
    try (Admin admin = connect().getAdmin()) {
      admin.createTable(TableDescriptorBuilder.newBuilder(name).setDurability(Durability.FSYNC_WAL).setColumnFamily(family).build(), splits);
    }
  }

  public static void main(String[] none) throws IOException {
    create(TableName.valueOf(NAME), 1);
    System.exit(0);
  }

  @Override public void init() throws DBException {
    durability = Durability.valueOf(getProperties().getProperty("durability", "USE_DEFAULT"));
    try {
      table = connect().getTable(TableName.valueOf(getProperties().getProperty("table", NAME)));
    } catch (IOException e) {
      throw new DBException(e);
    }
  }

  private interface Call {
    Status run() throws IOException;
  }

  private static Status attempt(Call call) {
    try {
      return call.run();
    } catch (IOException e) {
      e.printStackTrace();
      return Status.ERROR;
    }
  }

  private static <M extends Map<String, ByteIterator>> M fill(M fields, Result row) {
    for (Cell c : row.rawCells()) fields.put(Bytes.toString(CellUtil.cloneQualifier(c)), new ByteArrayByteIterator(CellUtil.cloneValue(c)));
    return fields;
  }

  @Override public Status read(String unused, String key, Set<String> fields, Map<String, ByteIterator> found) {
    Get get = new Get(Bytes.toBytes(key)).addFamily(FAMILY);
    if (fields != null) fields.forEach(field -> get.addColumn(FAMILY, Bytes.toBytes(field)));
    return attempt(() -> fill(found, table.get(get)).isEmpty() ? Status.NOT_FOUND : Status.OK);
  }

  @Override public Status scan(String unused, String start, int rows, Set<String> fields, Vector<HashMap<String, ByteIterator>> found) {
    Scan scan = new Scan().withStartRow(Bytes.toBytes(start)).addFamily(FAMILY).setCaching(rows).setFilter(new FilterList(new PageFilter(rows)));
    if (fields != null) fields.forEach(field -> scan.addColumn(FAMILY, Bytes.toBytes(field)));
    return attempt(() -> {
      try (ResultScanner scanner = table.getScanner(scan)) {
        for (Result row; found.size() < rows && (row = scanner.next()) != null; ) found.add(fill(new HashMap<>(), row));
      }
      return found.isEmpty() ? Status.NOT_FOUND : Status.OK;
    });
  }

  @Override public Status update(String unused, String key, Map<String, ByteIterator> fields) {
    Put put = new Put(Bytes.toBytes(key)).setDurability(durability);
    fields.forEach((field, value) -> put.addColumn(FAMILY, Bytes.toBytes(field), value.toArray()));
    return attempt(() -> {
      table.put(put);
      return Status.OK;
    });
  }

  @Override public Status insert(String unused, String key, Map<String, ByteIterator> fields) {
    return update(unused, key, fields);
  }

  @Override public Status delete(String unused, String key) {
    return attempt(() -> {
      table.delete(new Delete(Bytes.toBytes(key)).setDurability(durability));
      return Status.OK;
    });
  }
}
