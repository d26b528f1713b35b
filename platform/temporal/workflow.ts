// The one workflow. It sees only sealed checkpoints, and Temporal's SDK bundles it apart from all other code.
// A change to the commands that it issues breaks the runs in progress, so it needs a new workflow type.
import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { ANSWER_SIGNAL, LEASE_MS, QUESTION_SIGNAL, type Step, waitQueueOf } from "./contract.js";

const RETRIED_UNTIL_DONE = {
  startToCloseTimeout: "3650 days",
  heartbeatTimeout: LEASE_MS,
  retry: { initialInterval: 100, backoffCoefficient: 1 },
  allowEagerDispatch: false,
} as const;

export async function fabricRun(first: Step): Promise<void> {
  const { attempt } = proxyActivities<{ attempt(step: Step): Promise<Step> }>({
    ...RETRIED_UNTIL_DONE,
    cancellationType: "WAIT_CANCELLATION_COMPLETED",
  });
  const { awaitAny, saveStep } = proxyActivities<{ awaitAny(ids: string[]): Promise<void>; saveStep(): Promise<void> }>(
    {
      ...RETRIED_UNTIL_DONE,
      taskQueue: waitQueueOf(workflowInfo().taskQueue),
      cancellationType: "TRY_CANCEL",
    },
  );
  let isAnswered = false;
  setHandler(defineSignal(ANSWER_SIGNAL), () => {
    isAnswered = true;
  });
  const askers = new Set(first.askers);
  setHandler(defineSignal<[string]>(QUESTION_SIGNAL), (id) => void askers.add(id));
  // Cancelling an attempt that no worker has would drop its last checkpoint, so that is first copied into the history.
  const whole = CancellationScope.current();
  const attempts = await CancellationScope.nonCancellable(async () => new CancellationScope());
  whole.cancelRequested.catch(() => CancellationScope.nonCancellable(saveStep).then(() => attempts.cancel()));

  for (let step = first; ; ) {
    if (step.wait) {
      const { runs, until } = step.wait;
      const scope = new CancellationScope();
      const answered = (): boolean => isAnswered;
      await scope.run(() =>
        Promise.race([
          until === undefined ? condition(answered) : condition(answered, Math.max(1, until - Date.now())),
          ...(runs.length > 0 ? [awaitAny(runs)] : []),
        ]),
      );
      scope.cancel();
    }
    isAnswered = false;
    if (whole.consideredCancelled) return whole.cancelRequested;
    const { checkpoint, isFirst } = step;
    step = await attempts.run(() => attempt({ checkpoint, isFirst }));
    if (step.isLast) return;
    if (whole.consideredCancelled) return whole.cancelRequested;
    // An attempt reads answers from the history, so one that it may have missed must stay there.
    if (workflowInfo().continueAsNewSuggested && !isAnswered) await continueAsNew({ ...step, askers: [...askers] });
  }
}
