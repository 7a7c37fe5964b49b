"""Random lives of Workloads, written in an order that Kueue could write them, with a note of what really happened."""

from collections import Counter

from ..builders import Life

START = 1000
SLICE_OF = 'kueue.x-k8s.io/workload-slice-replacement-for'


class World:
    """`truth` has each transition as (UID, kind, time). GPU-seconds are kept in all, and by how each run ended.

    With `relatives`, jobs also get variants, grow by elastic slices, hand pods back and move between LocalQueues.
    """

    def __init__(self, rng, relatives=False):
        self.rng, self.now, self.relatives = rng, START, relatives
        self.counted = rng.random() < 0.7  # Before v0.12 evictions are not counted.
        self.jobs, self.variants, self.truth, self.made = {}, {}, [], 0
        self.gpu_seconds, self.ended_seconds, self.run_seconds = 0, Counter(), Counter()

    def step(self):
        """Let a moment pass, and return the writes of one step, each as (object, deleted)."""
        rng = self.rng
        elapsed = rng.choice([0, 0, 1, 4])
        self.now += elapsed
        self.gpu_seconds += elapsed * self.held()
        for job in self.jobs.values():
            if job.holds('Admitted') and not job.holds('Evicted'):
                self.run_seconds[job.uid] += elapsed * gpus_held(job)
        if len(self.jobs) < 2 or rng.random() < 0.08:
            return [self.note(self.new_job(gpus=rng.choice([1, 2, 8]), pods=rng.choice([1, 3])), 'created')]
        job = rng.choice(list(self.jobs.values()))
        if job.holds('Finished') or rng.random() < 0.03:
            return self.delete(job)
        if self.relatives and rng.random() < 0.3:
            return self.complicate(job)
        return [self.advance(job)]

    def objects(self):
        return [job.raw for job in (*self.variants.values(), *self.jobs.values())]

    def held(self):
        return sum(map(gpus_held, self.jobs.values()))

    def new_job(self, **options):
        self.made += 1
        job = Life(f'j{self.made}', self.now, **options)
        self.jobs[job.uid] = job
        return job

    def delete(self, job):
        del self.jobs[job.uid]
        if not job.holds('Finished'):
            self.note(job, 'deleted')
            self.end_run(job, 'cancelled')
        variant = self.variants.pop(job.uid, None)
        return [(gone.raw, True) for gone in (job, variant) if gone]

    def advance(self, job):
        rng, now = self.rng, self.now
        if not job.holds('QuotaReserved'):
            how = rng.choice(['wait', 'reserve', 'admit'])
            getattr(job, how)(now)
            return self.note(
                job, *{'wait': [], 'reserve': ['quota_reserved'], 'admit': ['quota_reserved', 'admitted']}[how]
            )
        if job.holds('Evicted'):
            job.status.pop('reclaimablePods', None)
            job.release(now)
            return self.note(job)
        if rng.random() < 0.35:
            rng.choice([job.preempt, job.evict])(now, counted=self.counted)
            self.end_run(job, 'interrupted')
            return self.note(job, 'evicted')
        for condition, act, kind in (('Admitted', job.admit, 'admitted'), ('PodsReady', job.ready, 'running')):
            if not job.holds(condition):
                act(now)
                return self.note(job, kind)
        job.finish(now)
        self.end_run(job, 'succeeded')
        return self.note(job, 'finished')

    def complicate(self, job):
        now, runs = self.now, job.holds('Admitted') and not job.holds('Evicted')
        if not job.holds('QuotaReserved') and self.rng.random() < 0.5:
            job.spec['queueName'] = self.rng.choice(['gpu', 'spare'])
            return [(job.write(now), False)]
        if runs and self.rng.random() < 0.5:
            job.status['reclaimablePods'] = [{'name': 'main', 'count': job.spec['podSets'][0]['count'] - 1}]
            return [(job.write(now), False)]
        if runs:
            annotations = {SLICE_OF: f'team/{job.metadata["name"]}'}
            grown = self.new_job(gpus=job.per_pod, pods=9, queue=job.spec['queueName'], annotations=annotations)
            writes = [self.note(grown, 'created')]
            grown.admit(now)
            writes.append(self.note(grown, 'quota_reserved', 'admitted'))
            job.finish(now, 'WorkloadSliceReplaced')
            self.end_run(job, 'resized')
            return [*writes, self.note(job, 'finished')]
        parent = [{'kind': 'Workload', 'name': job.metadata['name'], 'uid': job.uid, 'controller': True}]
        variant = self.variants.setdefault(job.uid, Life(f'v-{job.uid}', now, gpus=64, ownerReferences=parent))
        return [(variant.admit(now) if job.holds('QuotaReserved') else variant.wait(now), False)]

    def end_run(self, job, how):
        self.ended_seconds[how] += self.run_seconds.pop(job.uid, 0)

    def note(self, job, *kinds):
        self.truth += [(job.uid, kind, self.now) for kind in kinds]
        return job.raw, False


def gpus_held(job):
    if not job.holds('QuotaReserved') or job.holds('Finished'):
        return 0
    returned = sum(entry['count'] for entry in job.status.get('reclaimablePods', ()))
    return job.per_pod * (job.spec['podSets'][0]['count'] - returned)
