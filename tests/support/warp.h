// Just enough of CUDA to run the GPU build of the kernels on a CPU.
//
// Each lane of a warp is a fiber that runs alone until it meets a sync or a shuffle, so a lane
// that reads shared memory without syncing sees a different value when the order is reversed.
#include <math.h>
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#include <functional>
#include <utility>
#include <vector>

#define __CUDACC__
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ thread_local  // which is static too, and all lanes run on one thread
#define __align__(bytes) __attribute__((aligned(bytes)))

static struct { unsigned x, y; } threadIdx, blockIdx, blockDim;
thread_local __align__(16) char crew_memory[1 << 16];

// The warps of a block share no data, so they run one after another.
static void __syncthreads() {}

namespace warp {
constexpr int LANES = 32, STACK = 1 << 18;
constexpr long MAX_SYNCS = 500000;  // lanes that fall out of step can loop for ever

static struct Lane {
  jmp_buf resume;  // swapcontext would make a system call at every switch
  long syncs;
  unsigned mask;
  bool started, finished;
  double mailbox[2];  // two, as a lane may post its next value before this one is read
} lanes[LANES];
static jmp_buf scheduler;
static std::function<void()> kernel;

static bool may_run(const Lane& lane) {
  for (unsigned mask = lane.mask; mask; mask &= mask - 1)
    if (lanes[__builtin_ctz(mask)].syncs < lane.syncs) return false;
  return !lane.finished && lane.syncs < MAX_SYNCS;
}

static void run_lane() {
  kernel();
  lanes[threadIdx.x].finished = true;
  _longjmp(scheduler, 1);
}

static __attribute__((noinline)) void switch_to(int index) {
  static std::vector<char> stacks(LANES* STACK);
  threadIdx.x = index;
  if (_setjmp(scheduler)) return;
  if (std::exchange(lanes[index].started, true)) _longjmp(lanes[index].resume, 1);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {&stacks[index * STACK], 0, STACK};
  makecontext(&context, run_lane, 0);
  setcontext(&context);
}

// Returns false on a deadlock.
static bool run_warp(bool reversed) {
  for (Lane& lane : lanes) lane = {};
  for (bool moved = true; std::exchange(moved, false);)
    for (int i = 0; i < LANES; ++i)
      if (int index = reversed ? LANES - 1 - i : i; may_run(lanes[index])) {
        switch_to(index);
        moved = true;
      }
  for (const Lane& lane : lanes)
    if (!lane.finished) return false;
  return true;
}

template <class... Args, size_t... I>
void call(void (*function)(Args...), void** args, std::index_sequence<I...>) {
  function(*static_cast<Args*>(args[I])...);
}

// Returns 1 for arguments of the wrong number or size, and 2 for a deadlock.
template <class... Args>
int launch(void (*function)(Args...), int blocks, int warps, bool reversed, void** args,
           const int* sizes) {
  for (int size : {int(sizeof(Args))..., 0})
    if (size != *sizes++) return 1;
  kernel = [=] { call(function, args, std::index_sequence_for<Args...>{}); };
  blockDim.y = warps;
  for (blockIdx.x = 0; int(blockIdx.x) < blocks; ++blockIdx.x)
    for (threadIdx.y = 0; int(threadIdx.y) < warps; ++threadIdx.y)
      if (!run_warp(reversed)) return 2;
  return 0;
}
}  // namespace warp

static __attribute__((noinline)) void __syncwarp(unsigned mask) {
  warp::Lane& lane = warp::lanes[threadIdx.x];
  ++lane.syncs;
  lane.mask = mask;
  if (!_setjmp(lane.resume)) _longjmp(warp::scheduler, 1);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  int box = warp::lanes[threadIdx.x].syncs % 2;
  warp::lanes[threadIdx.x].mailbox[box] = value;
  __syncwarp(mask);
  return T(warp::lanes[threadIdx.x ^ distance].mailbox[box]);
}

static bool __any_sync(unsigned mask, bool value) {
  int box = warp::lanes[threadIdx.x].syncs % 2;
  warp::lanes[threadIdx.x].mailbox[box] = value;
  __syncwarp(mask);
  for (; mask; mask &= mask - 1) value |= warp::lanes[__builtin_ctz(mask)].mailbox[box] != 0;
  return value;
}

static float __fdividef(float top, float bottom) { return top / bottom; }
