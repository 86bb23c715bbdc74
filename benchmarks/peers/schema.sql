-- The peers' work: a guarded close, one unit back to stock, a history row and an outbox row, in one transaction.
-- The tables are as lean as that allows. Times are microseconds.
CREATE TABLE orders (
    id bigint PRIMARY KEY,
    sku integer NOT NULL,
    status text NOT NULL DEFAULT 'pending',
    deadline bigint NOT NULL,
    closed_at bigint
);
CREATE TABLE stock (sku integer PRIMARY KEY, held bigint NOT NULL);
CREATE TABLE history (id bigserial PRIMARY KEY, order_id bigint NOT NULL, type text NOT NULL, at bigint NOT NULL);
CREATE TABLE outbox (id bigserial PRIMARY KEY, order_id bigint NOT NULL, type text NOT NULL);
INSERT INTO stock SELECT generate_series(0, 99), 0;

CREATE FUNCTION micros() RETURNS bigint LANGUAGE sql AS $$
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint
$$;

CREATE FUNCTION hold_stock(after_id bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE stock SET held = held + taken.units
    FROM (SELECT sku, count(*) AS units FROM orders WHERE id > after_id GROUP BY sku) taken
    WHERE stock.sku = taken.sku
$$;

CREATE FUNCTION close_order(wanted bigint) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    moment bigint := micros();
    its_sku integer;
BEGIN
    UPDATE orders SET status = 'closed', closed_at = moment
    WHERE id = wanted AND status = 'pending' RETURNING sku INTO its_sku;
    IF FOUND THEN
        INSERT INTO history (order_id, type, at) VALUES (wanted, 'order.closed', moment);
        INSERT INTO outbox (order_id, type) VALUES (wanted, 'order.closed');
        UPDATE stock SET held = held - 1 WHERE sku = its_sku;
    END IF;
END
$$;
