#include "transport/rdma/work_queue.hpp"

#include <algorithm>

namespace farside::rdma {
namespace {

using verb = work::verb;

verb verb_of(const rdma_operation& whole) {
    static_assert(static_cast<int>(verb::compare_swap) ==
                  static_cast<int>(rdma_operation::verb::compare_swap));
    return static_cast<verb>(whole.what);
}

}  // namespace

work_queue::~work_queue() {
    for (; first_ != end_; ++first_) release(at(first_));
}

work_queue::job* work_queue::try_add(verb what, std::size_t buffer_bytes) {
    if (!has_room()) return nullptr;
    const block buffer = buffer_bytes > 0 ? blocks_.take(buffer_bytes, is_empty()) : block{};
    if (buffer_bytes > 0 && buffer.data == nullptr) return nullptr;
    job& added = at(end_++);
    ++unfinished_;
    added.what = what;
    added.wakes = added.ends_operation = added.is_lent = added.is_done = false;
    added.local = {buffer.data, buffer_bytes};
    added.local_key = buffer.local_key;
    added.owner = &owner_;
    added.buffer = buffer;
    added.pinned = nullptr;
    added.result = nullptr;
    return &added;
}

// Null if it is better copied, or cannot be registered.
work_queue::job* work_queue::try_add_in_place(const rdma_operation& rest) {
    const bool is_read = verb_of(rest) == verb::read;
    const std::size_t bytes = rest.local.size();
    const bool is_inline = !is_read && bytes <= device_.has.inline_bytes;
    const std::size_t least =
        device_.has.needs_registration ? least_registered_bytes : block_pool::small_bytes + 1;
    if ((!is_inline && bytes < least) || !has_room()) return nullptr;

    std::unique_ptr<registration> pinned;
    if (!is_inline && device_.has.needs_registration) {
        if (!(pinned = device_.enrol(rest.local, {.takes_results = is_read}))) return nullptr;
    }
    job* added = try_add(verb_of(rest), 0);
    added->local = rest.local;
    if (pinned) added->local_key = pinned->local_key;
    added->pinned = pinned.release();
    added->is_lent = !is_inline;
    lent_ += is_inline ? 0 : 1;
    return added;
}

work_queue::job* work_queue::try_add_part(rdma_operation& rest) {
    const verb what = verb_of(rest);
    const bool is_atomic = what > verb::read;
    job* added = is_atomic ? try_add(what, 3 * word_bytes) : try_add_in_place(rest);
    if (added == nullptr && !is_atomic && !rest.local.empty()) {
        added = try_add(what, std::min(rest.local.size(), device_.has.message_bytes));
    }
    if (added == nullptr) return nullptr;

    if (is_atomic) {
        store(added->buffer.data + word_bytes, std::array{rest.operand, rest.expected});
        added->local = added->local.first(word_bytes);
    }
    const std::size_t bytes = added->local.size();
    if (added->buffer.data != nullptr && what < verb::read) {
        std::memcpy(added->buffer.data, rest.local.data(), bytes);
    }
    if (added->buffer.data != nullptr && what >= verb::read) added->result = rest.local.data();
    added->address = rest.there.start;
    added->credential = rest.there.credential;
    added->label = rest.label;
    added->ends_operation = bytes == rest.local.size();
    rest.local = rest.local.subspan(bytes);
    rest.there.start += bytes;
    return added;
}

void work_queue::ring_doorbell(wire& line) {
    std::array<work*, work::most_at_once> batch;
    const std::size_t count = end_ - posted_;
    for (std::size_t index = 0; index < count; ++index) batch[index] = &at(posted_ + index);
    posted_ += line.post(std::span{batch}.first(count));
}

void work_queue::complete(job& last, bool has_failed) {
    if (has_failed) abandon();
    const auto position = static_cast<std::size_t>(&last - jobs_.data()) + work::most_at_once;
    for (std::size_t before = 0; before <= last.covers; ++before) {
        job& ended = at(position - before);
        if (ended.is_done) continue;
        if (ended.result != nullptr && !is_abandoned_) {
            std::memcpy(ended.result, ended.buffer.data, ended.local.size());
        }
        release(ended);
    }
    retire();
}

void work_queue::release(job& ended) {
    if (std::exchange(ended.is_done, true)) return;
    if (ended.buffer.data != nullptr) blocks_.give_back(ended.buffer);
    delete ended.pinned;
    lent_ -= ended.is_lent ? 1 : 0;
}

void work_queue::retire() {
    for (; first_ != posted_ && at(first_).is_done; ++first_, ++finished_) {
        if (is_abandoned_) continue;
        --unfinished_;
        if (at(first_).ends_operation) completed_.push_back(at(first_).label);
    }
    if (is_empty()) first_ = posted_ = end_ = 0;  // The same few cache lines then serve again.
}

void work_queue::abandon() {
    if (std::exchange(is_abandoned_, true)) return;
    unfinished_ -= end_ - first_;
    for (; end_ != posted_; --end_) release(at(end_ - 1));
}

}  // namespace farside::rdma
