// Who may make, see and end a subscription.
import { FabricError } from "../../../guest-types/errors.js";
import type { Caller } from "../../../guest-types/mesh/directory.js";
import type { LocalMembers } from "../local-members.js";
import type { SubscribeInput, Subscription } from "../schemas.js";
import type { MeshDatabase } from "../tables/database.js";
import type { Roster } from "../tables/roster.js";
import type { Subscriptions } from "../tables/subscriptions.js";

export class Routes {
  constructor(
    private readonly hub: Pick<MeshDatabase, "change"> & { database: MeshDatabase },
    private readonly subscriptions: Subscriptions,
    private readonly roster: Roster,
    private readonly local: LocalMembers,
  ) {}

  subscribe(input: SubscribeInput, caller: Caller): Promise<Subscription & { sourceStatus: string }> {
    const { local, roster } = this;
    const creator = local.of(caller);
    return this.hub.change(() => {
      const source = roster.resolve(creator, input.from);
      const target = roster.resolve(creator, input.to ?? "main");
      for (const end of [source, target]) local.requireReach(creator, end.record);
      const { id, capabilities } = target.record;
      if (id === source.record.id)
        throw new FabricError("invalid_arguments", "`from` and `to` are the same participant.");
      if (!capabilities.includes(input.delivery))
        throw new FabricError("unsupported", `${id} does not take "${input.delivery}".`);
      return { ...this.subscriptions.add(source, target, creator.id, input), sourceStatus: source.record.status };
    }, caller.signal);
  }

  /** The subscriptions whose two ends the caller may see. The target may be a root that is away. */
  list(filter: { from?: string; to?: string }, caller: Caller): Subscription[] {
    if (!this.hub.database.exists) return [];
    const { local, roster } = this;
    const viewer = local.of(caller);
    const isVisible = (id: string, wanted: string | undefined, endedAfter?: number): boolean =>
      roster
        .visibleTo(viewer, { id, endedAfter })
        .some(
          ({ record: { label, name } }) =>
            [undefined, id, name].includes(wanted) ||
            wanted?.toUpperCase() === label ||
            (wanted === "main" && id === local.root.id),
        );
    return this.subscriptions
      .all()
      .filter(({ from, to }) => isVisible(from, filter.from) && isVisible(to, filter.to, 0));
  }

  async unsubscribe(id: string, caller: Caller): Promise<boolean> {
    const { local } = this;
    const route = this.list({}, caller).find((one) => one.id === id);
    if (!route) return false;
    const member = local.of(caller);
    if (member !== local.root && ![route.createdBy, route.to].some((end) => local.isWithin(end, member)))
      throw new FabricError("denied", "A child may end only the subscriptions that it has made or receives.");
    return this.hub.change(() => this.subscriptions.remove(id), caller.signal);
  }
}
