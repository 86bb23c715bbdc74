// BullMQ: a delayed job per order, removed when done. Given a gateway, each job first calls these paths of it.
import { createHmac, randomUUID } from "node:crypto";
import process from "node:process";
import { createInterface } from "node:readline";
import { Queue, Worker } from "bullmq";
import Redis from "ioredis";
import pg from "pg";
import { Pool } from "undici";

const [databaseUrl, redisUrl, concurrency = 128, gatewayUrl, paths] = process.argv.slice(2);
const connect = () => new Redis(redisUrl, { maxRetriesPerRequest: null });
const pool = new pg.Pool({ connectionString: databaseUrl, max: 8, idleTimeoutMillis: 0 });
const queue = new Queue("orders", { connection: connect() });

const gateway = gatewayUrl && new Pool(gatewayUrl);

// Signed as Orderwatch signs its calls.
const call = async (path, id) => {
  const body = JSON.stringify(path === "/shop" ? { data: { number: id } } : { reference: id });
  const [message, time] = [randomUUID(), Math.floor(Date.now() / 1000)];
  const signature = createHmac("sha256", "secret").update(`${message}.${time}.${body}`).digest("base64");
  const headers = { "webhook-id": message, "webhook-timestamp": `${time}`, "webhook-signature": `v1,${signature}` };
  const { state } = await (await gateway.request({ method: "POST", path, headers, body })).body.json();
  if (state !== (path === "/query" ? "open" : "closed")) throw new Error(state);
};

const close = async (job) => {
  for (const path of paths?.split(",") ?? []) await call(path, job.data);
  await pool.query({ name: "close", text: "SELECT close_order($1)", values: [job.data] });
};
const worker = new Worker("orders", close, { connection: connect(), concurrency: Number(concurrency) });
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
