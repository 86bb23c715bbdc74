import com.google.gson.Gson;
import java.security.MessageDigest;
import java.util.*;
import org.apache.commons.codec.digest.HmacUtils;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionTemplate;

/** Answers Orderwatch's question and follows its events. ../README.md has the tables, and how to call it. */
public record OrderwatchHandler(JdbcTemplate db, TransactionTemplate transaction, String secret) {
    public record Reply(int status, String json) {}
    record Event(String type, Order data) { record Order(String number, long version) {} }
    record Move(String from, String to, int stockBack) {}
    static final Map<String, String> ANSWERS = Map.of("cancelled", "closed", "paid", "paid", "shipped", "paid");
    static final Map<String, Move> MOVES = Map.of("order.close_proposed", new Move("unpaid", "cancelled", 1),
        "order.closed", new Move("unpaid", "cancelled", 1), // a forced close asks nothing first
        "order.reopened", new Move("cancelled", "unpaid", -1), "order.paid", new Move("unpaid", "paid", 0));

    public Reply handle(String id, String time, String signatures, String body) {
        if (!isSigned(id, time, signatures, body)) return new Reply(401, "");
        var event = new Gson().fromJson(body, Event.class);
        if (!MOVES.containsKey(event.type)) return new Reply(204, "");
        var asked = event.type.equals("order.close_proposed");
        var state = transaction.execute(it -> apply(MOVES.get(event.type), event.data, asked));
        if (!asked) return new Reply(204, "");
        return state == null ? new Reply(409, "") : new Reply(200, new Gson().toJson(Map.of("state", state)));
    }

    String apply(Move move, Event.Order order, boolean asked) {
        // This one statement settles the race with a payment. The version keeps out what is late or repeated.
        int moved = db.update("UPDATE orders SET status = ? WHERE number = ? AND status = ? AND version <= ?",
            move.to, order.number, move.from, asked ? order.version : order.version - 1);
        db.update("UPDATE orders SET version = ? WHERE number = ? AND version < ?",
            order.version, order.number, order.version);
        var rows = db.queryForList("SELECT status, sku, quantity FROM orders WHERE number = ?", order.number);
        if (moved > 0) db.update("UPDATE stock SET units = units + ? * ? WHERE sku = ?",
            move.stockBack, rows.get(0).get("quantity"), rows.get(0).get("sku"));
        return rows.isEmpty() ? "closed" : ANSWERS.get(rows.get(0).get("status"));
    }

    boolean isSigned(String id, String time, String signatures, String body) {
        if (time == null || signatures == null || !time.matches("\\d{1,12}")) return false;
        var mac = new HmacUtils("HmacSHA256", Base64.getDecoder().decode(secret.substring("whsec_".length())));
        var right = ("v1," + Base64.getEncoder().encodeToString(mac.hmac(id + "." + time + "." + body))).getBytes();
        return Math.abs(System.currentTimeMillis() / 1000 - Long.parseLong(time)) <= 300
            && Arrays.stream(signatures.split(" ")).anyMatch(it -> MessageDigest.isEqual(right, it.getBytes()));
    }
}
