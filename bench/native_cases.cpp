#include "native_cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <numeric>

namespace bench {
namespace {

using farside::atomic_op;
using farside::byte_offset;
using farside::counter;
using word = std::uint64_t;

constexpr std::size_t small_count = 1024;

// One round of one case. Rank 0 is the origin, unless the ranks take turns.
class round {
public:
    round(native_setup& with, region_pair& regions, std::size_t words)
        : setup{with}, own{regions.own}, other{regions.other}, memory{own.as<word>().first(words)} {
        std::fill(memory.begin(), memory.end(), 0);
        std::fill_n(setup.results.begin(), words, 0);
        own.take(counter{0});
    }

    // Warms up, and then times operate(index) for `count` further indices, with a flush at the end.
    template <class Operate>
    void time(bool is_active, std::size_t count, Operate operate) {
        for (std::size_t first = 0; first < 2 * count; first += count) {
            setup.both.barrier();
            if (!is_active) continue;
            const auto start = std::chrono::steady_clock::now();
            for (std::size_t index = first; index < first + count; ++index) operate(index);
            setup.both.flush();
            const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
            result.ns = spent.count() / static_cast<double>(count);
        }
        setup.both.barrier();
    }

    void expect(bool truth) { result.right = result.right && truth; }

    native_setup& setup;
    farside::region& own;
    farside::remote_region& other;
    const std::span<word> memory;
    const bool is_origin = setup.both.own_rank() == farside::rank{0};
    outcome result;
};

// take(turn) returns the word that has been handed over.
template <class Give, class Take>
outcome take_turns(round& run, Give give, Take take) {
    run.time(true, small_count, [&](std::size_t turn) {
        if ((turn % 2 == 0) == run.is_origin) return give(run.setup.source[turn]);
        run.expect(take(turn) == run.setup.source[turn]);
    });
    return run.result;
}

outcome polled_put(native_setup& setup) {
    round run{setup, setup.strong, 1};
    const std::atomic_ref last_byte{run.own.as<std::uint8_t>()[sizeof(word) - 1]};
    return take_turns(
        run, [&](const word& data) { run.other.put({}, data); },
        [&](std::size_t turn) {
            setup.both.wait_until(
                [&] { return last_byte.load(std::memory_order_acquire) == setup.source[turn] >> 56; });
            return run.memory[0];
        });
}

outcome notified_put(native_setup& setup) {
    round run{setup, setup.relaxed, 1};
    return take_turns(
        run, [&](const word& data) { run.other.put({}, data, counter{0}); },
        [&](std::size_t turn) { return run.own.wait(counter{0}, turn / 2 + 1), run.memory[0]; });
}

outcome put_with_immediate(native_setup& setup) {
    round run{setup, setup.relaxed, 1};
    return take_turns(
        run, [&](const word& data) { run.other.put({}, data, farside::immediate{7}); },
        [&](std::size_t /*turn*/) {
            return std::get<farside::immediate_event>(setup.both.receive()).value == farside::immediate{7}
                       ? run.memory[0]
                       : 0;
        });
}

outcome message(native_setup& setup) {
    round run{setup, setup.relaxed, 1};
    return take_turns(
        run, [&](const word& data) { setup.both.send(run.other.owner(), data); },
        [&](std::size_t /*turn*/) {
            word data = 0;
            std::memcpy(&data, std::get<farside::message_event>(setup.both.receive()).data.data(),
                        sizeof data);
            return data;
        });
}

// A stream has enough operations to hide its one flush. Each goes to the same place, as in ucx_perftest.
std::size_t count_for(std::size_t words, bool is_stream) {
    return std::clamp<std::size_t>((1 << 20) / words, 4, is_stream ? 16 * small_count : small_count);
}

outcome puts(native_setup& setup, std::size_t words, bool is_stream) {
    round run{setup, setup.relaxed, words};
    const std::size_t count = count_for(words, is_stream);
    const auto source_of = [&](std::size_t index) {
        return std::span{&setup.source[index / count * 8], words};
    };
    std::span<word> data;
    run.time(run.is_origin, count, [&](std::size_t index) {
        if (index == 0 || index == count) data = source_of(index);
        const farside::request put = run.other.put({}, data);
        if (!is_stream) put.wait();
    });
    run.expect(run.is_origin || std::ranges::equal(run.memory, source_of(count)));
    return run.result;
}

outcome gets(native_setup& setup, std::size_t words, bool is_stream) {
    round run{setup, setup.relaxed, words};
    const std::span data{setup.source.data(), words};
    const std::span into{setup.results.data(), words};
    std::ranges::copy(data, run.memory.begin());
    run.time(run.is_origin, count_for(words, is_stream), [&](std::size_t /*index*/) {
        const farside::request get = run.other.get({}, into);
        if (!is_stream) get.wait_local();
    });
    run.expect(!run.is_origin || std::ranges::equal(into, data));
    return run.result;
}

// Neither end is aligned. The warm-up takes other bytes, so its results do not pass.
outcome unaligned(native_setup& setup, std::size_t size, bool is_put, bool is_stream) {
    constexpr std::size_t landing = 5;
    const std::size_t words = size / sizeof(word) + 2;
    const std::size_t count = count_for(words, false);
    round run{setup, setup.relaxed, words};
    const std::span exposed = std::as_writable_bytes(run.memory);
    const std::span local = std::as_writable_bytes(setup.results.first(words));
    const auto value_at = [](std::size_t index) { return static_cast<std::byte>(index % 251 + 1); };
    for (std::size_t index = 0; index < local.size(); ++index) {
        (is_put ? local : exposed)[index] = value_at(index);
    }
    run.time(run.is_origin, count, [&](std::size_t index) {
        const std::size_t from = index < count ? 1 : 3;
        const farside::request move = is_put ? run.other.put(byte_offset{landing}, local.subspan(from, size))
                                             : run.other.get(byte_offset{from}, local.subspan(landing, size));
        if (!is_stream) move.wait();
    });
    for (std::size_t index = 0; is_put != run.is_origin && index < local.size(); ++index) {
        const bool was_moved = index >= landing && index < landing + size;
        run.expect((is_put ? exposed : local)[index] ==
                   (was_moved ? value_at(index - landing + 3) : std::byte{}));
    }
    return run.result;
}

// Each operation adds one to the first word.
template <class Add>
outcome count_up(native_setup& setup, std::size_t count, Add add) {
    round run{setup, setup.relaxed, 1};
    run.time(run.is_origin, count, [&](std::size_t index) { run.expect(add(run.other, index)); });
    run.expect(run.is_origin || run.memory[0] == 2 * count);
    return run.result;
}

outcome fetch_and_add(native_setup& setup) {
    return count_up(setup, small_count, [](farside::remote_region& other, word expected) {
        word before = 0;
        return other.fetch({}, atomic_op::sum, 1, before).wait_local() && before == expected;
    });
}

outcome compare_and_swap(native_setup& setup) {
    return count_up(setup, small_count, [](farside::remote_region& other, word expected) {
        word before = 0;
        return other.compare_swap({}, expected, expected + 1, before).wait_local() && before == expected;
    });
}

outcome stream_of_adds(native_setup& setup) {
    return count_up(setup, count_for(1, true), [](farside::remote_region& other, word /*expected*/) {
        return other.accumulate<word>({}, atomic_op::sum, 1), true;
    });
}

// Puts, gets, atomics and a notification, with a wait for each post.
outcome chain_of_sixteen(native_setup& setup) {
    constexpr std::size_t triples = 5;
    round run{setup, setup.relaxed, 16 * triples};
    farside::chain requests{run.other};
    word sent = 0;
    for (std::size_t step = 0; step < triples; ++step) {
        const byte_offset at{16 * sizeof(word) * step};
        requests.put(at, sent).accumulate<word>(at, atomic_op::sum, step).get(at, setup.results[step]);
    }
    requests.notify(counter{0});
    run.time(run.is_origin, small_count, [&](std::size_t index) {
        sent = setup.source[index];
        requests.post().wait();
        for (std::size_t step = 0; step < triples; ++step) run.expect(setup.results[step] == sent + step);
    });
    run.expect(run.is_origin || run.own.count(counter{0}) == 2 * small_count);
    return run.result;
}

std::span<word> from_line_start(std::span<word> words) {
    return words.subspan((0 - reinterpret_cast<std::uintptr_t>(words.data())) % 64 / sizeof(word));
}

}  // namespace

region_pair::region_pair(const farside::group& both, farside::memory_kind kind, std::size_t words,
                         farside::ordering order)
    : heap_(kind == farside::memory_kind::registered ? words + 8 : 0),
      own{heap_.empty() ? both.allocate(words * sizeof(word), {.order = order})
                        : both.register_memory(from_line_start(heap_), {.order = order})},
      other{both.open(both.all_gather(own.key())[both.own_rank() == farside::rank{0} ? 1 : 0])} {}

native_setup::native_setup(farside::group pair, farside::memory_kind kind, std::size_t words)
    : both{std::move(pair)},
      relaxed{both, kind, words, farside::ordering::relaxed},
      strong{both, kind, words, farside::ordering::strong},
      buffers(2 * words + 16),
      source{from_line_start(std::span{buffers}.first(words + 8))},
      results{from_line_start(std::span{buffers}.last(words + 8))} {
    // The last byte differs from that of the words just before, and is never zero.
    for (std::size_t index = 0; index < words; ++index) source[index] = (index % 255 + 1) << 56 | index;
}

std::vector<native_case> native_cases(const std::vector<std::size_t>& further_sizes) {
    const auto with = [](auto run, std::size_t words, bool is_stream) {
        return [=](native_setup& setup) { return run(setup, words, is_stream); };
    };
    std::vector<native_case> cases{
        {"Put whose last byte is polled, one way", polled_put},
        {"Put with a notification, one way", notified_put},
        {"Put with an immediate, one way", put_with_immediate},
        {"Message, one way", message},
        {"Small put, then wait", with(puts, 1, false)},
        {"Small get, then wait", with(gets, 1, false)},
        {"Fetch-and-add, then wait", fetch_and_add},
        {"Compare-and-swap, then wait", compare_and_swap},
        {"Chain of 16 small requests, then wait", chain_of_sixteen},
        {"Stream of small adds", stream_of_adds},
        {"Stream of small puts", with(puts, 1, true)},
        {"Stream of small gets", with(gets, 1, true)},
    };
    for (const std::size_t bytes : further_sizes) {
        const std::size_t words = bytes / sizeof(word);
        cases.push_back(
            {fmt::format("Stream of puts of {} bytes", words * sizeof(word)), with(puts, words, true)});
        cases.push_back(
            {fmt::format("Stream of gets of {} bytes", words * sizeof(word)), with(gets, words, true)});
    }
    return cases;
}

std::vector<native_case> native_sweep_cases() {
    std::vector<native_case> cases;
    for (const std::size_t size : {1U, 17U, 1001U, 20'001U, 700'001U, (256U << 20) - 1}) {
        for (const bool is_put : {true, false}) {
            for (const bool is_stream : {false, true}) {
                cases.push_back(
                    {fmt::format("Native: {} of {} bytes, unaligned, {}", is_put ? "Put" : "Get", size,
                                 is_stream ? "streamed" : "then wait"),
                     [=](native_setup& setup) { return unaligned(setup, size, is_put, is_stream); }});
            }
        }
    }
    return cases;
}

}  // namespace bench
