// Each row's `v` is the actor that its event must have.
import { createRequire } from "node:module";
import { actingAs } from "./recipe.mjs";

const { Pool } = createRequire(import.meta.url)("pg");
const pool = new Pool({ max: 2 });
const insert = "INSERT INTO t (v) VALUES ($1)";
await Promise.all(
  ["ann", "o'neil */ /* 100%", "jürgen", 42].flatMap((user) => [
    actingAs(pool, user)(insert, [user]),
    pool.query(insert, [""]),
  ]),
);
await pool.end();
