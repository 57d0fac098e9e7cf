// The fleet's page in Chromium, against two instances and a PostgreSQL server.

import { after, before, describe } from "node:test";
import { CONFIG, scenariosOf, sees } from "./harness.js";
import { startPostgres } from "./postgres.js";

describe("the fleet's page", () => {
  const scenario = scenariosOf("console_fleet");
  let database;
  before(async () => {
    database = await startPostgres();
  });
  after(() => database?.stop());

  const configOf = (instance) => `${CONFIG}
[fleet]
name = "shop"
url = "${database.url}"
instance = "${instance}"
lease = "3s"
budgets = { db = 60 }
`;

  scenario(
    "follows instances, drift and a rollout, and outlasts the database",
    async ({ service, start, page, visit, region }) => {
      const other = await start(configOf("b"));
      await visit();
      await page.getByRole("link", { name: "Fleet", exact: true }).click();
      await sees(page, "Fleet shop: 2 live");
      await sees(region("Budget: db"), "60 permits");

      await other.api("pools/db/changes", { set: { rate: "100/min" } });
      await sees(region("Instances"), "db overrides rate");
      await sees(region("Drift"), "100/min on b");
      service.tell(400);
      await sees(region(/^Rollout of revision/), "On a, watched for 2 s and then held");
      await sees(region("Instances"), "Canary");
      await sees(region("Drift"), "400 on a");

      await database.stop();
      await sees(page, "The fleet cannot be read now");
      await sees(region("Instances"), "Canary");
    },
    /status of 503/,
    { config: () => configOf("a") },
  );
});
