// Four BullMQ queues take 25,000 jobs each, and work them off. The arguments are a port and, for TLS, a certificate.
const { Queue, Worker } = require("bullmq");
const { readFileSync } = require("node:fs");

const JOBS = 25_000;
const [port, certificate] = process.argv.slice(1);
const pem = certificate && readFileSync(certificate);
const connection = { host: "127.0.0.1", port: Number(port), tls: pem && { ca: pem, cert: pem, key: pem, servername: "localhost" } };

async function run(name) {
  const queue = new Queue(name, { connection, defaultJobOptions: { removeOnComplete: 1000 } });
  const worker = new Worker(name, job => job.updateProgress(50).then(() => ({ sent: job.id })), { connection, concurrency: 8 });
  let done = 0;
  const allDone = new Promise(resolve => worker.on("completed", () => ++done === JOBS && resolve()));
  for (let id = 0; id < JOBS; id++) await queue.add("send", { user: id, template: "welcome", text: "x".repeat(id % 400) });
  await allDone;
  await Promise.all([worker.close(), queue.close()]);
}

Promise.all(["email", "thumbnails", "invoices", "webhooks"].map(run));
