// Runs BullMQ jobs through the server on the port given, and fails if any has a wrong result.

import assert from "node:assert/strict";
import { FlowProducer, type Job, Queue, QueueEvents, Worker } from "bullmq";

const options = {
	connection: { host: "127.0.0.1", port: Number(process.argv[2]) },
};

async function work(job: Job<number>): Promise<number> {
	switch (job.name) {
		case "double":
			return job.data * 2;
		case "clock":
			return Date.now();
		case "flaky":
			if (job.attemptsMade < job.data) {
				throw new Error("not yet");
			}
			return job.attemptsMade;
		default: {
			const parts = Object.values(await job.getChildrenValues<number>());
			return parts.reduce((sum, part) => sum + part, 0);
		}
	}
}

const queue = new Queue<number>("jobs", options);
const events = new QueueEvents("jobs", options);
const flows = new FlowProducer(options);
const workers = [1, 2].map(
	() => new Worker("jobs", work, { ...options, concurrency: 3 }),
);
await events.waitUntilReady();
const result = (job: Job): Promise<number> => job.waitUntilFinished(events);

const numbers = [...Array(100).keys()];
const doubled = await queue.addBulk(
	numbers.map((data) => ({
		name: "double",
		data,
		opts: { priority: data % 3 },
	})),
);
for (const job of doubled) {
	assert.equal(await result(job), job.data * 2);
}

const sent = Date.now();
const delayed = await queue.add("clock", 0, { delay: 500 });
const retries = { attempts: 3, backoff: { type: "fixed", delay: 50 } };
const retried = await queue.add("flaky", 2, retries);
const failing = await queue.add("flaky", 9, retries);
const children = [1, 2, 3].map((data) => ({
	name: "double",
	data,
	queueName: "jobs",
}));
const joined = await flows.add({ name: "sum", queueName: "jobs", children });

assert.ok((await result(delayed)) >= sent + 500);
assert.equal(await result(retried), 2);
await assert.rejects(result(failing), /not yet/);
assert.equal((await queue.getFailed())[0].attemptsMade, 3);
assert.equal(await result(joined.job), 12);
assert.equal(await queue.getCompletedCount(), 106);
assert.equal(await queue.count(), 0);

await Promise.all(
	[...workers, events, flows, queue].map((part) => part.close()),
);
