// BullMQ: a delayed job per order, 128 at a time, removed when done.
import process from "node:process";
import { createInterface } from "node:readline";
import { Queue, Worker } from "bullmq";
import Redis from "ioredis";
import pg from "pg";

const [databaseUrl, redisUrl] = process.argv.slice(2);
const connect = () => new Redis(redisUrl, { maxRetriesPerRequest: null });
const pool = new pg.Pool({ connectionString: databaseUrl, max: 8, idleTimeoutMillis: 0 });
const queue = new Queue("orders", { connection: connect() });

const close = async (job) => {
  await pool.query({ name: "close", text: "SELECT close_order($1)", values: [job.data] });
};
const worker = new Worker("orders", close, { connection: connect(), concurrency: 128 });
await worker.waitUntilReady();

for await (const line of createInterface({ input: process.stdin })) {
  const timestamp = Date.now();
  await queue.addBulk(
    JSON.parse(line).map(([id, deadline]) => ({
      name: "close",
      data: id,
      opts: { timestamp, delay: Math.max(Math.ceil(deadline / 1000) - timestamp, 0), removeOnComplete: true },
    })),
  );
  console.log("set");
}
process.exit();
