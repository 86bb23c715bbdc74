// What a shop would write with the generated types. The test adds `first_order.ts`, from the README.
import type { components, operations, webhooks } from "./api";

type Schemas = components["schemas"];
type Question = webhooks["order.close_proposed"]["post"];
type Json<T extends { content: { "application/json": unknown } }> = T["content"]["application/json"];

export const payment: Json<operations["pay_order"]["requestBody"]> = { reference: "txn_1" };
export const close: Schemas["Close"] = {};
// @ts-expect-error: an order needs a currency
export const incomplete: Schemas["NewOrder"] = { number: "1", amount: 1 };

export function refusal(problem: operations["pay_order"]["responses"][409]): string {
  return problem.content["application/problem+json"].code;
}

export function received(event: Json<webhooks["event"]["post"]["requestBody"]>): number {
  if (event.type === "payment.received") return event.data.amount;
  // @ts-expect-error: this type has no amount
  if (event.type === "order.closed") return event.data.amount;
  return 0;
}

export const later: Schemas["Event"] = { id: 1, type: "order.shipped", timestamp: "", actor: "", data: {} };

export function answer(question: Json<Question["requestBody"]>): Json<Question["responses"][200]> {
  if (question.data.amount === 0) return { state: "paid" };
  // @ts-expect-error: `open` needs a deadline
  if (question.data.version > 1) return { state: "open" };
  return { state: "closed" };
}
