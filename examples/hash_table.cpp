// hash_table ADDRESS RANK SIZE: a table of counts that is spread over all ranks, with no lock and no server.
#include <cstdlib>
#include <farside/farside.hpp>
#include <iostream>

class hash_table {
public:
    explicit hash_table(const farside::group& all) : own_{all.allocate(buckets_each * sizeof(bucket))} {
        for (const farside::region_key& key : all.all_gather(own_.key())) shards_.push_back(all.open(key));
    }

    // Zero marks a free bucket, and so is no key.
    void add(std::uint64_t key, std::uint64_t amount) {
        probe(key, [&](farside::remote_region& shard, std::size_t at) {
            std::uint64_t found = 0;
            shard.compare_swap(farside::byte_offset{at}, 0, key, found).wait_local();
            if (found != 0 && found != key) return false;
            shard.accumulate<std::uint64_t>(farside::byte_offset{at + offsetof(bucket, count)},
                                            farside::atomic_op::sum, amount);
            return true;
        });
    }

    std::uint64_t count(std::uint64_t key) {
        std::array<std::uint64_t, 2> found{};
        probe(key, [&](farside::remote_region& shard, std::size_t at) {
            shard.read(farside::byte_offset{at}, found).wait_local();
            return found[0] == 0 || found[0] == key;
        });
        return found[0] == key ? found[1] : 0;
    }

private:
    struct bucket {
        std::uint64_t key;
        std::uint64_t count;
    };
    static constexpr std::size_t buckets_each = 4096;

    template <class Visit>
    void probe(std::uint64_t key, Visit is_done) {
        const std::size_t all = buckets_each * shards_.size();
        for (std::size_t step = 0; step < all; ++step) {
            const std::size_t index = ((key * 0x9e3779b97f4a7c15 >> 32) + step) % all;
            if (is_done(shards_[index / buckets_each], index % buckets_each * sizeof(bucket))) return;
        }
        throw std::runtime_error{"The table is full."};
    }

    farside::region own_;
    std::vector<farside::remote_region> shards_;
};

int main(int argc, char** argv) try {
    const char* secret = std::getenv("GROUP_SECRET");
    if (argc != 4 || secret == nullptr) {
        throw std::runtime_error{"Give an address, a rank, a size and GROUP_SECRET."};
    }
    const farside::group all{
        farside::rendezvous{argv[1], secret, farside::rank{std::stoi(argv[2])}, std::stoi(argv[3])}};
    hash_table table{all};

    // All ranks race to insert the same keys.
    constexpr std::uint64_t keys = 2000;
    for (std::uint64_t key = 1; key <= keys; ++key) table.add(key * key, key);
    all.barrier();
    for (std::uint64_t key = 1; key <= keys; ++key) {
        if (table.count(key * key) != key * static_cast<std::uint64_t>(all.size()) ||
            table.count(key * key + 1) != 0) {
            throw std::runtime_error{"A count is wrong."};
        }
    }
    std::cout << "All counts are right.\n";
    all.barrier();
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
