/** The time now with the zone's offset, from which the server tells what "yesterday" meant. */
export function nowIn(timeZone: string | undefined): string | undefined {
  if (!timeZone) return undefined;
  const now = new Date();
  let named: string;
  try {
    named = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).format(now);
  } catch {
    return undefined; // the context's request reports an unknown zone, and the turn is still saved
  }
  const [offset = "Z", sign = "+", hours = 0, minutes = 0] =
    /([+-])(\d\d):(\d\d)$/.exec(named) ?? [];
  const aheadMs = Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  return new Date(now.getTime() + aheadMs).toISOString().replace("Z", offset);
}
