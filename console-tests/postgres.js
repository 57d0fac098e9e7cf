// A PostgreSQL server of a test's own, which listens only on a socket in its temporary folder.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65534;

/** Debian keeps the server's programs off the `PATH`. */
function programs() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  const folder = [...versions, ...process.env.PATH.split(delimiter)].find((it) => existsSync(join(it, "initdb")));
  assert.ok(folder, "these tests need PostgreSQL's initdb");
  return folder;
}

export async function startPostgres() {
  const home = mkdtempSync(join(tmpdir(), "millpond-console-postgres-"));
  // The server refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(home, NOBODY, NOBODY);
  const run = (program, ...args) => promisify(execFile)(join(programs(), program), args, { cwd: home, ...user });
  await run("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "--no-locale", "-U", "millpond", "data");
  const options = `-c listen_addresses= -c unix_socket_directories=${home} -c fsync=off`;
  await run("pg_ctl", "start", "--wait", "-D", "data", "-l", "log", "-o", options);
  return {
    url: `postgres://millpond@${encodeURIComponent(home)}/postgres`,
    async stop() {
      if (!existsSync(home)) return;
      await run("pg_ctl", "stop", "--wait", "-D", "data", "-m", "immediate");
      rmSync(home, { recursive: true, force: true });
    },
  };
}
