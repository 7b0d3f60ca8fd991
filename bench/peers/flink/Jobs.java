import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.PrintWriter;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.legacy.SinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.functions.AggregateFunction;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * Runs each argument, a script of SETs and SQL, as a job on a local cluster. The table `piped` reads standard input.
 * For each job it prints "started" at the first record, then the seconds since, any rows of a final SELECT, and "done".
 */
public class Jobs {
  static final DataInputStream INPUT = new DataInputStream(new BufferedInputStream(System.in));
  static final Map<Long, Long> COUNTS = new ConcurrentHashMap<>();
  static volatile long started;

  public static void main(String[] scripts) throws Exception {
    for (String script : scripts) run(script.split(";"));
    System.exit(0);
  }

  static void run(String[] statements) throws Exception {
    var settings = new Configuration();
    int at = 0;
    for (; statements[at].startsWith("SET "); at++) {
      String[] setting = statements[at].substring(4).split("=");
      settings.setString(setting[0], setting[1]);
    }
    var cluster = StreamExecutionEnvironment.createLocalEnvironment(settings);
    var sql = StreamTableEnvironment.create(cluster);
    sql.createTemporarySystemFunction("start_clock", StartClock.class);
    sql.createTemporarySystemFunction("count_slices", CountSlices.class);
    var row = Types.ROW_NAMED(new String[] {"obj", "ct", "place"}, Types.INT, Types.INT, Types.INT);
    sql.createTemporaryView("piped", cluster.addSource(new Piped(), row));
    for (; at < statements.length - 1; at++) sql.executeSql(statements[at]);

    started = 0;
    COUNTS.clear();
    if (statements[at].startsWith("INSERT")) sql.executeSql(statements[at]).await();
    else {
      sql.toChangelogStream(sql.sqlQuery(statements[at])).addSink(new Latest());
      cluster.execute();
    }
    var out = new PrintWriter(System.out);
    out.println((System.nanoTime() - started) / 1e9);
    COUNTS.forEach((key, count) -> out.println(key + " " + count));
    out.println("done");
    out.flush();
  }

  /** Triples of little-endian integers, up to an object of -1. */
  public static class Piped implements SourceFunction<Row> {
    public void run(SourceContext<Row> context) throws Exception {
      for (int object = next(); object != -1; object = next()) context.collect(Row.of(object, next(), next()));
    }

    public void cancel() {}

    static int next() throws Exception {
      return Integer.reverseBytes(INPUT.readInt());
    }
  }

  public static class Latest implements SinkFunction<Row> {
    public void invoke(Row row, Context context) {
      if (row.getKind() == RowKind.DELETE) COUNTS.remove(row.<Long>getFieldAs(0));
      else if (row.getKind() != RowKind.UPDATE_BEFORE) COUNTS.put(row.getFieldAs(0), row.getFieldAs(1));
    }
  }

  /** Keeps planning and deployment off the clock. */
  public static class StartClock extends ScalarFunction {
    public boolean eval(Integer any) {
      if (started == 0) start();
      return true;
    }

    static synchronized void start() {
      if (started != 0) return;
      started = System.nanoTime();
      System.out.println("started");
    }
  }

  public static class Slices {
    public byte[] bits = new byte[672 / 8];
    public long count;
  }

  /** COUNT(DISTINCT slice) in one state entry, where Flink's own has one for each slice. */
  public static class CountSlices extends AggregateFunction<Long, Slices> {
    public Slices createAccumulator() {
      return new Slices();
    }

    public void accumulate(Slices slices, Integer slice) {
      if ((slices.bits[slice >> 3] >> (slice & 7) & 1) == 0) slices.count++;
      slices.bits[slice >> 3] |= 1 << (slice & 7);
    }

    /** With mini-batches, the planner no longer sees that first visits are only ever added. */
    public void retract(Slices slices, Integer slice) {
      throw new IllegalStateException("a visit was retracted");
    }

    public Long getValue(Slices slices) {
      return slices.count;
    }
  }
}
