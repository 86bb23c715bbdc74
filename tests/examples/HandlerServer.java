import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.support.TransactionTemplate;

/** Stands in for the shop's web framework, around examples/java/OrderwatchHandler.java. */
public class HandlerServer {
    public static void main(String[] arguments) throws Exception {
        var source = new DriverManagerDataSource("jdbc:" + System.getenv("SHOP_DATABASE") + "?busy_timeout=60000");
        var transaction = new TransactionTemplate(new DataSourceTransactionManager(source));
        var handler = new OrderwatchHandler(new JdbcTemplate(source), transaction, System.getenv("WEBHOOK_SECRET"));
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 128);
        server.createContext("/", exchange -> {
            var headers = exchange.getRequestHeaders();
            var reply = new OrderwatchHandler.Reply(500, "");
            try {
                reply = handler.handle(headers.getFirst("webhook-id"), headers.getFirst("webhook-timestamp"),
                    headers.getFirst("webhook-signature"), new String(exchange.getRequestBody().readAllBytes(), UTF_8));
            } catch (RuntimeException error) {
                error.printStackTrace();
            }
            var body = reply.json().getBytes(UTF_8);
            exchange.sendResponseHeaders(reply.status(), body.length == 0 ? -1 : body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.start();
    }
}
