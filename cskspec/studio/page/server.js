// The one way to the server.

/** The server's diagnostics for a call that it would not answer. */
export class Refusal extends Error {
  constructor(problems) {
    super(problems[0].message);
    this.problems = problems;
  }
}

export class Unreachable extends Refusal {
  constructor() {
    super([{ message: "The studio is not running.", hint: "Start it again, and load this page again." }]);
  }
}

/** For a view that shows a refusal in its own place: the reply, or `{problems}`. */
export const orRefusal = (reply) =>
  reply.catch((error) => (error instanceof Refusal ? { problems: error.problems } : Promise.reject(error)));

export async function call(name, query = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(query) };
  const response = await fetch(`api/${name}`, request).catch(() => Promise.reject(new Unreachable()));
  if (response.ok) return response.json();
  if (response.status === 400) throw new Refusal((await response.json()).problems);
  const hint = response.status === 413 ? "Shorten it." : "The studio's terminal has the details.";
  throw new Refusal([{ message: `The studio answered: ${await response.text()}`, hint }]);
}
