// What differs between the GPU and the CPU, but for two instructions in elementary.h.
//
// A chain is run by a team of WIDTH lanes. Table node n lives in slot n / WIDTH of lane
// n % WIDTH. On the GPU a team is a warp and the slots are registers; on the CPU a team
// is one lane, and the compiler vectorises the loops over its slots.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

// Points [begin, end) of an array in memory, in whole blocks. Point i belongs to lane i % WIDTH.
struct Span { int begin, end; };

#ifdef __CUDACC__  // NVRTC has no standard headers. The engine defines the sizes.

#define INLINE __device__ __forceinline__
#define INLINED
#define OUTLINE __device__ __noinline__
#define KERNEL extern "C" __global__ void __launch_bounds__(32, 1)
#define CREW_KERNEL extern "C" __global__ void __launch_bounds__(32 * CREW_TEAMS, RESIDENT_CREWS)

constexpr int WIDTH = 32;
constexpr int BLOCK = WIDTH;
constexpr int SLOTS = TABLE_NODES / WIDTH;
constexpr int MAX_COMPONENTS = COMPONENT_LIMIT;
constexpr int CACHED_ROWS = SHARED_ROWS;  // more would leave room for fewer teams
constexpr u32 ALL_LANES = 0xffffffff;

INLINE int lane() { return threadIdx.x % WIDTH; }  // the remainder tells the compiler its range
INLINE void team_sync() { __syncwarp(ALL_LANES); }

// A butterfly, so that every lane ends with the same bits and takes the same branches.
template <class T>
INLINE T team_sum(T value) {
#pragma unroll
  for (int distance = WIDTH / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(ALL_LANES, value, distance);
  return value;
}

#if __CUDA_ARCH__ >= 800
INLINE int team_sum(int value) { return __reduce_add_sync(ALL_LANES, value); }
#endif

INLINE bool team_any(bool value) { return __any_sync(ALL_LANES, value); }

// Unused slots hold empty nodes: visiting them all keeps the indices static.
template <class Visit>
INLINE void each_slot(int, Visit visit) {
#pragma unroll
  for (int slot = 0; slot < SLOTS; ++slot) visit(slot);
}

template <class T, class Term>
INLINE T sum_nodes(int slots, Term term, T sum = 0) {  // each lane may start its own sum
  each_slot(slots, [&](int slot) { sum += term(slot); });
  return team_sum(sum);
}

template <class Visit>
INLINE void each_point(Span span, Visit visit) {
  for (int i = span.begin + lane(); i < span.end; i += WIDTH) visit(i);
}

template <class Term>
INLINE float sum_own_points(Span span, Term term) {
  float sum = 0;
  each_point(span, [&](int i) { sum += term(i); });
  return sum;
}

template <int COUNT, class Visit>
INLINE void each_lane(Visit visit) {
  if (lane() < COUNT) visit(lane());
}

template <class Work>
INLINE void each_thread(int first, int last, Work work) {
  int item = first + blockIdx.x * 32 + threadIdx.x;
  if (item < last) work(item);
}

template <class Shared, class Work>
INLINE void each_team(int first, int last, Work work) {
  __shared__ Shared shared;
  if (int item = first + blockIdx.x; item < last) work(item, shared);
}

// A crew is the teams of one block. A chain's code is several times the size of the instruction
// cache, and teams that are all at different places in it starve each other. So a crew keeps in
// step, although its teams share no data.
extern __shared__ __align__(16) char crew_memory[];

template <class Shared, class Work>
INLINE void each_team_in_crews(int first, int last, Work work) {
  static_assert(sizeof(Shared) <= TEAM_BYTES);
  if (int item = first + blockIdx.x * blockDim.y + threadIdx.y; item < last)
    work(item, reinterpret_cast<Shared*>(crew_memory)[threadIdx.y]);
}

INLINE void keep_in_step() { __syncthreads(); }  // a team that has left does not count

INLINE float quotient(float top, float bottom) { return __fdividef(top, bottom); }

// For normal numbers. A division would call a subroutine, and cost registers all round it.
INLINE double reciprocal(double x) {
#ifdef __CUDA_ARCH__
  double guess;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
#else
  double guess = 1 / x;
#endif
  double miss = 1 - x * guess;
  return guess + guess * (miss + miss * miss);
}

INLINE double quotient(double top, double bottom) { return top * reciprocal(bottom); }

#else

#include <math.h>
#include <string.h>

#define INLINE inline __attribute__((always_inline))
#define INLINED __attribute__((always_inline))  // for a long lambda, or its loop stays scalar
#define OUTLINE inline __attribute__((noinline))
#define KERNEL extern "C" __attribute__((visibility("default"), flatten)) void
#define CREW_KERNEL KERNEL

constexpr int WIDTH = 1;
constexpr int VECTOR = 16;           // slot counts are rounded up to this
constexpr int BLOCK = VECTOR;
constexpr int SLOTS = 512 + VECTOR;  // the padding keeps rows out of each other's cache sets
constexpr int MAX_COMPONENTS = 100;
constexpr int CACHED_ROWS = MAX_COMPONENTS + 1;

INLINE int lane() { return 0; }
INLINE void team_sync() {}

template <class T>
INLINE T team_sum(T value) { return value; }

INLINE bool team_any(bool value) { return value; }

template <class Visit>
INLINE void each_slot(int slots, Visit visit) {
  for (int base = 0; base < slots; base += VECTOR) {
#pragma omp simd
    for (int i = 0; i < VECTOR; ++i) visit(base + i);
  }
}

// The order of additions is spelled out, so that it vectorises without -ffast-math.
template <class T, class Term>
INLINE T sum_nodes(int slots, Term term, T start = 0) {
  T sum[VECTOR] = {}, half[8], quarter[4];
  for (int base = 0; base < slots; base += VECTOR) {
#pragma omp simd
    for (int i = 0; i < VECTOR; ++i) sum[i] += term(base + i);
  }
#pragma omp simd
  for (int i = 0; i < 8; ++i) half[i] = sum[i] + sum[i + 8];
#pragma omp simd
  for (int i = 0; i < 4; ++i) quarter[i] = half[i] + half[i + 4];
  return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]) + start;
}

template <class Visit>
INLINE void each_point(Span span, Visit visit) {
  each_slot(span.end - span.begin, [&](int i) INLINED { visit(span.begin + i); });
}

template <class Term>
INLINE float sum_own_points(Span span, Term term) {
  return sum_nodes<float>(span.end - span.begin, [&](int i) { return term(span.begin + i); });
}

template <int COUNT, class Visit>
INLINE void each_lane(Visit visit) {
#pragma omp simd
  for (int i = 0; i < COUNT; ++i) visit(i);
}

// Denormals are slow on x86, and the GPU flushes them too. The caller's mode is restored.
struct FlushDenormals {
#ifdef __x86_64__
  u32 saved = __builtin_ia32_stmxcsr();
  FlushDenormals() { __builtin_ia32_ldmxcsr(saved | 0x8040); }
  ~FlushDenormals() { __builtin_ia32_ldmxcsr(saved); }
#endif
};

template <class Work>
INLINE void each_thread(int first, int last, Work work) {
  for (int item = first; item < last; ++item) work(item);
}

template <class Shared, class Work>
INLINE void each_team(int first, int last, Work work) {
  [[maybe_unused]] FlushDenormals flush;
  Shared shared;
  for (int item = first; item < last; ++item) work(item, shared);
}

template <class Shared, class Work>
INLINE void each_team_in_crews(int first, int last, Work work) {
  each_team<Shared>(first, last, work);
}

INLINE void keep_in_step() {}

INLINE float quotient(float top, float bottom) { return top / bottom; }
INLINE double quotient(double top, double bottom) { return top / bottom; }
INLINE double reciprocal(double x) { return 1 / x; }

#endif

template <class T>
struct alignas(WIDTH == 1 ? 64 : 16) Row {  // one value for each of this lane's nodes
  T slots[SLOTS];
  INLINE T& operator[](int slot) { return slots[slot]; }
  INLINE const T& operator[](int slot) const { return slots[slot]; }

  // For a slot that is known only at run time. Registers cannot be indexed, and the compiler
  // would turn a choice between them back into an index.
  INLINE T get(int slot) const {
    if constexpr (WIDTH == 1) return slots[slot];
    T found = 0;
    each_slot(SLOTS, [&](int i) { found += T(i == slot) * slots[i]; });
    return found;
  }

  INLINE void set(int slot, T value) {
    if constexpr (WIDTH == 1)
      slots[slot] = value;
    else
      each_slot(SLOTS, [&](int i) { slots[i] += T(i == slot) * (value - slots[i]); });
  }
};

INLINE int node_in(int slot) { return slot * WIDTH + lane(); }

template <class Term>
INLINE float sum_points(Span span, Term term) { return team_sum(sum_own_points(span, term)); }

template <class Test>
INLINE bool any_node(int slots, Test test) {
  if constexpr (WIDTH == 1) return sum_nodes<int>(slots, test);
  bool any = false;
  each_slot(slots, [&](int slot) { any |= test(slot); });
  return team_any(any);
}

// Unlike fmax and fmin these vectorise. A NaN value gives the limit.
template <class T>
INLINE T at_least(T value, T limit) { return value > limit ? value : limit; }

template <class T>
INLINE T at_most(T value, T limit) { return value < limit ? value : limit; }

template <class T>
INLINE T square(T value) { return value * value; }
