// Uses the server at the URL given through node-redis, and prints what it got as JSON.
const { createClient } = require("redis");

async function main(url) {
  const client = createClient({ url, name: "node" });
  await client.connect();
  await client.sendCommand(["EMB.CREATE", "t", "DIM", "2", "INIT", "ZEROS"]);

  const ids = Buffer.from(new BigInt64Array([7n, -(2n ** 63n)]).buffer);
  const rows = Buffer.from(new Float32Array([1, 2, 3, 4]).buffer);
  await client.sendCommand(["EMB.MSET", "t", "BLOB", ids, rows]);
  const transaction = await client
    .multi()
    .addCommand(["EMB.MERGE", "t", "7", "[0.5,0.5]"])
    .addCommand(["EMB.GET", "t", "7"])
    .exec();
  const blob = await client.sendCommand(["EMB.GET", "t", "BLOB", ids], { returnBuffers: true });
  const error = await client.sendCommand(["EMB.GET", "absent", "1"]).catch((e) => e.message);

  const values = [...new Float32Array(new Uint8Array(blob).buffer)];
  console.log(JSON.stringify({ transaction, values, error }));
  await client.quit();
}

main(process.argv[2]);
