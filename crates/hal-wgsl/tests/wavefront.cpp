// One wavefront of WIDTH on the host: a thread for each lane. A lane is active until it returns.

#include <barrier>
#include <cstdio>
#include <thread>
#include <vector>

static std::barrier<> meeting(WIDTH);
static thread_local unsigned lane, turn;
static struct { unsigned turn; int word; } offers[WIDTH];

template <class Read> static auto exchange(int word, Read read) {
    offers[lane] = {++turn, word};
    meeting.arrive_and_wait();
    const auto result = read();
    meeting.arrive_and_wait();
    return result;
}

static unsigned long long __builtin_amdgcn_uicmp(bool condition, int, int) {
    return exchange(condition, [] {
        unsigned long long lanes = 0;
        for (int other = 0; other < WIDTH; other++)
            if (offers[other].turn == turn && offers[other].word) lanes |= 1ull << other;
        return lanes;
    });
}

// As on the hardware, the index wraps and an inactive lane gives zero.
static int __builtin_amdgcn_ds_bpermute(unsigned byte, int word) {
    const auto& offer = offers[byte / 4 % WIDTH];
    return exchange(word, [&] { return offer.turn == turn ? offer.word : 0; });
}

#define __builtin_amdgcn_ballot_w64(condition) __builtin_amdgcn_uicmp(condition, 0, 0)
#define __builtin_amdgcn_mbcnt_lo(mask, sum) ((lane < 32 ? lane : 32) + (sum))
#define __builtin_amdgcn_mbcnt_hi(mask, sum) ((lane < 32 ? 0 : lane - 32) + (sum))
#define __builtin_amdgcn_wavefrontsize() WIDTH
#define __builtin_amdgcn_workitem_id_x() lane
#define __builtin_amdgcn_workitem_id_y() 0u
#define __builtin_amdgcn_workitem_id_z() 0u
#define amdgpu_flat_work_group_size(...)
#define __global__
#define __device__
#include "kernel.hip"

int main() {
    static unsigned out[WIDTH][8];
    std::vector<std::jthread> lanes;
    for (unsigned index = 0; index < WIDTH; index++)
        lanes.emplace_back([index] {
            lane = index;
            wgsl::lanes_(out[0], sizeof out);
            meeting.arrive_and_drop();
        });
    lanes.clear();
    for (const auto& words : out)
        for (unsigned word : words) printf("%u\n", word);
}
