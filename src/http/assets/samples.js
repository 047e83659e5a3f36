// Inputs to start from. They are described in the spec, so they need no storage.

const MIB = 2 ** 20;
const numbered = (count, make) => Array.from({ length: count }, (_, number) => make(number, String(number).padStart(4, "0")));

function onHosts(path, mebibytes, firstHost) {
  const blocks = numbered(Math.ceil(mebibytes / 128), (block) => ({
    offset: block * 128 * MIB,
    length: Math.min(128, mebibytes - block * 128) * MIB,
    hosts: numbered(3, (replica) => `dn${((firstHost + block + 2 * replica) % 6) + 1}`),
  }));
  return { path, length: mebibytes * MIB, blocks };
}

export const SAMPLES = {
  "Logs, one of them gzip": [
    { path: "/logs/app.log", length: "700m" },
    { path: "/logs/api.log", length: "265m" },
    { path: "/logs/app.log.1.gz", length: "600m" },
  ],
  "One large CSV file": [{ path: "/exports/orders.csv", length: "40g" }],
  "2,000 small files": numbered(2000, (number, digits) => ({
    path: `/events/part-${digits}.json`,
    length: (200 + ((number * 7919) % 1800)) * 1024,
  })),
  "A table on six HDFS hosts": [900, 650, 410, 135].map((size, file) => onHosts(`/warehouse/sales/00000${file}_0`, size, file)),
};
