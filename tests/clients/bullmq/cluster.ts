// The rounds of test_cluster.py, with ioredis. It is given a port and hash tags, reads the number
// of each round as a line, and answers "done" unless a value was wrong.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Cluster } from "ioredis";

const [port, ...tags] = process.argv.slice(2);
const keys = tags.flatMap((tag) =>
	[...Array(10).keys()].map((index) => `js:{${tag}}:${index}`),
);
const cluster = new Cluster([{ host: "127.0.0.1", port: Number(port) }], {
	// Each try during a failover counts as one.
	maxRedirections: 1200,
});

for await (const line of createInterface({ input: process.stdin })) {
	const last = line === "1" ? null : String(Number(line) - 1);
	await Promise.all(
		keys.map(async (key) => {
			assert.equal(await cluster.get(key), last, key);
			await cluster.set(key, line);
			assert.equal(await cluster.get(key), line, key);
		}),
	);
	console.log("done");
}
cluster.disconnect();
