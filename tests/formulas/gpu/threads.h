// Runs the threads of one block as fibers, with warps, shuffles and barriers.
//
// Each thread runs until it must wait, and each warp until all its threads wait for the block. So threads are as far apart
// as CUDA allows, and one that lacks a barrier reads what another has not written yet, or has overwritten.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <functional>

struct Dimensions {
  unsigned x;
};

extern "C" {
Dimensions threadIdx, blockIdx, gridDim;
}

class Block {
 public:
  static constexpr int kWarp = 32, kMostThreads = 1024;

  // Returns false if some threads wait for others that never come.
  bool run(int count, bool is_reversed, std::function<void()> body) {
    count_ = count, is_reversed_ = is_reversed, is_broken_ = false, body_ = body;
    for (int thread = 0; thread < count; ++thread) {
      start(thread);
    }
    for (;;) {
      for (int first = 0; first < count; first += kWarp) {
        run_warp(is_reversed ? count - kWarp - first : first);
      }
      if (!all_are(State::AtBarrier)) {
        return all_are(State::Done) && !is_broken_;
      }
      for (int thread = 0; thread < count; ++thread) {
        threads_[thread].state = State::Ready;
      }
    }
  }

  void wait_for_block() {
    pause(State::AtBarrier);
  }

  // Waits for the `lanes` of the warp, and returns the value of the lane whose number differs in the bits `distance`.
  double exchange(unsigned lanes, double value, int distance) {
    Thread& thread = threads_[threadIdx.x];
    const int lane = threadIdx.x % kWarp;
    is_broken_ |= !(lanes >> lane & 1) || !(lanes >> (lane ^ distance) & 1);
    thread.lanes = lanes, thread.given = value, thread.distance = distance;
    pause(State::InWarp);
    return thread.received;
  }

 private:
  enum class State { Ready, InWarp, AtBarrier, Done };
  static constexpr size_t kStackBytes = 256 * 1024;

  struct Thread {
    ucontext_t context;
    State state;
    unsigned lanes;
    int distance;
    double given, received;
  };

  void start(int number) {
    Thread& thread = threads_[number];
    getcontext(&thread.context);
    thread.context.uc_stack = {stacks_ + number * kStackBytes, 0, kStackBytes};
    running_ = this, thread.state = State::Ready;
    makecontext(&thread.context, [] { running_->body_(), running_->pause(State::Done); }, 0);
  }

  void pause(State state) {
    threads_[threadIdx.x].state = state;
    switch_(&threads_[threadIdx.x].context, &scheduler_);
  }

  void run_warp(int first) {
    for (bool has_moved = true; has_moved;) {
      has_moved = false;
      for (int lane = 0; lane < kWarp; ++lane) {
        threadIdx.x = first + (is_reversed_ ? kWarp - 1 - lane : lane);
        if (Thread& thread = threads_[threadIdx.x]; thread.state == State::Ready) {
          has_moved = true;
          switch_(&scheduler_, &thread.context);
          thread.state == State::InWarp ? release(threads_ + first, thread) : void();
        }
      }
    }
  }

  // Completes an exchange if `last` was the only thread that it lacked.
  static void release(Thread* warp, const Thread& last) {
    for (int lane = 0; lane < kWarp; ++lane) {
      const bool has_come = warp[lane].state == State::InWarp && warp[lane].lanes == last.lanes && warp[lane].distance == last.distance;
      if (last.lanes >> lane & 1 && !has_come) {
        return;
      }
    }
    for (int lane = 0; lane < kWarp; ++lane) {
      if (last.lanes >> lane & 1) {
        warp[lane].received = warp[lane ^ last.distance].given, warp[lane].state = State::Ready;
      }
    }
  }

  bool all_are(State state) const {
    return std::all_of(threads_, threads_ + count_, [=](const Thread& thread) { return thread.state == state; });
  }

  static inline Block* running_;
  // The C library's own function, as AddressSanitizer's is slow. Kernels are compiled without checks of their stacks.
  decltype(swapcontext)* switch_ = (decltype(swapcontext)*)dlsym(dlopen("libc.so.6", RTLD_LAZY), "swapcontext");
  char* stacks_ = (char*)mmap(
      nullptr, kMostThreads * kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Thread threads_[kMostThreads];
  ucontext_t scheduler_;
  std::function<void()> body_;
  int count_;
  bool is_reversed_, is_broken_;
};
