package workloads;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Random;

/**
 * Inserts, updates, joins and deletes in the database whose JDBC URL is its argument. "run MS"
 * answers with the number of transactions.
 */
public final class Orders {
    private static final int CUSTOMERS = 100;
    private static final int KEPT_ORDERS = 2000;

    private final Random random = new Random(1);
    private final Connection database;
    private int orders;

    private Orders(String url) throws SQLException {
        database = DriverManager.getConnection(url);
        database.setAutoCommit(false);
        update("CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), spent BIGINT)");
        update("CREATE TABLE orders (id INT PRIMARY KEY, customer INT, cents INT)");
        update("CREATE INDEX by_customer ON orders (customer)");
        for (int id = 0; id < CUSTOMERS; id++) {
            update("INSERT INTO customers VALUES (?, ?, 0)", id, "customer " + id);
        }
    }

    private void update(String sql, Object... values) throws SQLException {
        try (PreparedStatement statement = database.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                statement.setObject(i + 1, values[i]);
            }
            statement.executeUpdate();
        }
    }

    private void transact() throws SQLException {
        int customer = random.nextInt(CUSTOMERS);
        int cents = random.nextInt(10_000);
        update("INSERT INTO orders VALUES (?, ?, ?)", orders++, customer, cents);
        update("UPDATE customers SET spent = spent + ? WHERE id = ?", cents, customer);
        update("DELETE FROM orders WHERE id = ?", orders - KEPT_ORDERS);
        // Literal values keep the parser and the planner at work.
        String report = "SELECT c.name, SUM(o.cents) AS total FROM customers c"
                + " JOIN orders o ON o.customer = c.id WHERE c.id BETWEEN " + customer + " AND "
                + (customer + 3) + " GROUP BY c.name ORDER BY total DESC";
        try (Statement statement = database.createStatement();
                ResultSet rows = statement.executeQuery(report)) {
            if (!rows.next()) {
                throw new IllegalStateException("the new order is missing");
            }
        }
        database.commit();
    }

    private String run(int millis) throws SQLException {
        int before = orders;
        long end = System.nanoTime() + millis * 1_000_000L;
        while (System.nanoTime() < end) {
            transact();
        }
        return "transactions=" + (orders - before);
    }

    public static void main(String[] args) throws Exception {
        Orders orders = new Orders(args[0]);
        Commands.serve((name, numbers) -> orders.run(numbers[0]));
    }
}
