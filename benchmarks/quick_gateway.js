// A gateway and a shop that cost little CPU, for Orderwatch and its peer alike. Every reply takes a fixed time.
// It prints its port. GET /books says what it was asked, and forgets it.
import { Buffer } from "node:buffer";
import { createServer } from "node:net";
import process from "node:process";

const delay = Number(process.argv[2]);
let closed = new Set(), cancelled = new Set(), calls = 0;

function answer(path, body) {
  if (path === "/books") {
    const books = { calls, closed: closed.size, cancelled: cancelled.size };
    [closed, cancelled, calls] = [new Set(), new Set(), 0];
    return books;
  }
  const message = JSON.parse(body);
  if (path === "/shop") {
    cancelled.add(message.data.number);
    return { state: "closed" };
  }
  calls += 1;
  if (path === "/close") closed.add(message.reference);
  return { state: closed.has(message.reference) ? "closed" : "open" };
}

const server = createServer({ noDelay: true }, (socket) => {
  let text = "";
  socket.setEncoding("latin1").on("error", () => {}).on("data", (more) => {
    text += more;
    const start = text.indexOf("\r\n\r\n") + 4;
    const length = Number(/content-length: (\d+)/i.exec(text)?.[1] ?? 0);
    if (start < 4 || text.length < start + length) return;
    const json = JSON.stringify(answer(text.split(" ", 2)[1], text.slice(start)));
    text = "";
    const reply = `HTTP/1.1 200 OK\r\nContent-Length: ${Buffer.byteLength(json)}\r\n\r\n${json}`;
    setTimeout(() => socket.write(reply), delay);
  });
});
server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => console.log(server.address().port));
