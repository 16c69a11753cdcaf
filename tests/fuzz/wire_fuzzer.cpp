// Feeds bytes to a TCP session and the executor behind it. No byte outside the regions may be read or
// written, and every whole request must get a reply of the size that it states.
#include <sanitizer/asan_interface.h>
#include <sys/socket.h>

#include <cstdlib>
#include <vector>

#include "agent/executor.hpp"
#include "engine/attachments.hpp"
#include "engine/inbox.hpp"
#include "transport/tcp/session.hpp"
#include "window/word_service.hpp"
#include "window/words.hpp"

namespace farside {
namespace {

// The keys are 0 for a plain region and 1 for a dynamic one, whose offsets are here relative to its memory.
struct regions {
    static constexpr std::size_t size = 160 * kib;

    regions() {
        for (const std::uint64_t start : {0U, 64U, 4096U}) {
            attached.attach(start, start == 4096 ? size - start : 64);
        }
        ASAN_POISON_MEMORY_REGION(&scattered[128], 4096 - 128);
    }

    static inline stripe_table stripes{};
    std::vector<std::byte> plain = std::vector<std::byte>(size);
    std::vector<std::byte> scattered = std::vector<std::byte>(size);
    std::array<std::atomic<std::uint64_t>, words::count(4)> all_words{};
    atomic_domain domain{&stripes};
    attachment_list list{};
    attachments attached{list};
    std::array<tally, 3> tallies{};
    inbox events{4};
    exposure first{{{address_of(plain.data()), domain, true},
                    {0, size},
                    nullptr,
                    all_words,
                    serve_words,
                    {},
                    tallies,
                    &events}};
    exposure second{{{address_of(scattered.data()), domain}, {}, &attached, all_words, serve_words}};
};

std::size_t reply_bytes_due = 0;

// Copies of the exact size let the sanitizer see a step past either end.
reply_tail answer(byte_view request, std::span<std::byte> reply) noexcept {
    const std::vector<std::byte> in{request.begin(), request.end()};
    std::vector<std::byte> out(reply.size());
    const reply_tail tail = execute_leaving_tail(in, out);
    if (tail.bytes.size() > reply.size()) std::abort();
    reply_bytes_due += reply.size();
    return tail;
}

void conclude(byte_view start, std::optional<byte_view> rest, std::span<std::byte> reply) noexcept {
    conclude_put(start, rest, reply);
    reply_bytes_due += reply.size();
}

std::size_t drain(const descriptor& socket) {
    static std::array<std::byte, 64 * kib> sink;
    std::size_t total = 0;
    for (std::ptrdiff_t arrived = 0; (arrived = tcp::read_some(socket, sink)) > 0;) {
        total += static_cast<std::size_t>(arrived);
    }
    return total;
}

// The first byte says in what portions the rest arrives.
void feed(byte_view input) {
    for (auto& word : immortal<regions>().all_words) word.store(0);
    while (immortal<regions>().events.take()) {
    }
    std::array<int, 2> ends{};
    if (input.empty() || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) != 0) return;
    const descriptor origin{ends[0]};
    tcp::session target{descriptor{ends[1]}};
    const std::size_t portion =
        input.front() == std::byte{0} ? input.size() : static_cast<std::size_t>(input.front());
    std::size_t replied = 0;
    reply_bytes_due = 0;
    const auto send = [&](byte_view bytes) {
        if (tcp::write_some(origin, bytes) != static_cast<std::ptrdiff_t>(bytes.size())) std::abort();
        for (bool moves = true; moves && !target.is_over();) {
            moves = target.serve({answer, place_put, conclude}) || target.waits_to_write();
            replied += drain(origin);
        }
    };
    for (input = input.subspan(1); !input.empty() && !target.is_over();
         input = input.subspan(std::min(portion, input.size()))) {
        send(input.first(std::min(portion, input.size())));
    }
    // Zeroes complete a request that is cut short, so that small inputs make large ones.
    static const std::vector<std::byte> zeroes(24 * kib);
    for (int more = 0; more < 2 && portion % 8 == 7 && !target.is_over(); ++more) send(zeroes);
    if (replied > reply_bytes_due) std::abort();
    if (!target.is_over() && !target.holds_replies() && replied != reply_bytes_due) std::abort();
}

}  // namespace
}  // namespace farside

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    farside::feed(std::as_bytes(std::span{data, size}));
    return 0;
}
