// The cases of `farside bench --sweep`: sizes, layouts, operations and types that the usual cases leave out.
// The host's own datatype engine and reductions make the right answers.
#include <fmt/core.h>

#include <algorithm>
#include <complex>
#include <random>

#include "basic_type.hpp"
#include "sweep.hpp"

namespace bench {
namespace {

template <class Value>
struct with_index {
    explicit with_index(int number) : value(static_cast<Value>(number)), index{number} {}
    Value value;
    int index;
};

struct transfer {
    verb what;
    basic item;
    std::function<MPI_Datatype(MPI_Datatype item)>
        lay_out;    // The target's type, for a count of 1. Null for none.
    int count = 0;  // If there is none.
    MPI_Op op = MPI_SUM;
    std::size_t misalignment = 0;  // In items.
    bool is_type_for_one_use = false;
    bool is_origin_alike = false;  // Otherwise its buffer is contiguous.
};

// One trial of it. Rank 0 is the origin.
class sweep_trial {
public:
    sweep_trial(trial& run, const transfer& asked) : run_{run}, asked_{asked} {
        if (!asked.lay_out) return;
        type_ = make_type();
        MPI_Aint first = 0;
        MPI_Aint extent = 0;
        MPI_Type_get_true_extent(type_, &first, &extent);
        MPI_Type_size(type_, &items_);
        items_ /= static_cast<int>(asked.item.size);
        span_ = static_cast<std::size_t>(first + extent);
        count_ = 1;
    }
    sweep_trial(const sweep_trial&) = delete;
    sweep_trial& operator=(const sweep_trial&) = delete;
    ~sweep_trial() {
        if (asked_.lay_out) run_.mpi.Type_free(&type_);
    }

    void time_and_check() {
        auto* own = reinterpret_cast<std::byte*>(run_.results);
        fill(own, asked_.is_origin_alike ? span_ : bytes(), source_seed);
        run_.with_own_memory(
            [&] { fill(reinterpret_cast<std::byte*>(run_.window.memory), span_, window_seed); });
        run_.mpi.Barrier(MPI_COMM_WORLD);
        run_.time_in_lock_all(run_.rank == 0, repeats(), [&](std::size_t pass) {
            for (std::size_t done = 0, all = repeats(); done < all; ++done) issue(own, pass);
        });
        if (run_.rank == (asked_.what == verb::get ? 0 : 1)) check(own);
    }

private:
    static constexpr std::uint64_t source_seed = 1;
    static constexpr std::uint64_t window_seed = 0;
    // The timed pass takes other data than the warm-up, from this many items further on.
    static constexpr std::size_t items_between_passes = 64;

    std::size_t bytes() const { return static_cast<std::size_t>(items_) * asked_.item.size; }
    std::size_t start(std::size_t pass) const {
        return (asked_.misalignment + pass * items_between_passes) * asked_.item.size;
    }
    // Sums stay within the smallest type.
    std::size_t repeats() const {
        return std::clamp<std::size_t>((256 << 10) / bytes(), 1, asked_.what == verb::accumulate ? 24 : 256);
    }

    void fill(std::byte* to, std::size_t used, std::uint64_t seed) const {
        asked_.item.fill(to, (start(1) + used) / asked_.item.size, run_.seed + seed,
                         asked_.what == verb::accumulate ? 3 : 101);
    }

    MPI_Datatype make_type() const {
        MPI_Datatype made = asked_.lay_out(asked_.item.type);
        run_.mpi.Type_commit(&made);
        return made;
    }

    std::pair<int, MPI_Datatype> own_side() const {
        return asked_.is_origin_alike ? std::pair{count_, type_} : std::pair{items_, asked_.item.type};
    }

    void issue(std::byte* own, std::size_t pass) const {
        const calls& mpi = run_.mpi;
        const MPI_Win win = run_.window.handle;
        const bool reads = asked_.what == verb::get;
        std::byte* here = own + start(reads ? 0 : pass);
        const MPI_Aint there = run_.window.at(1, 0) + static_cast<MPI_Aint>(start(reads ? pass : 0));
        MPI_Datatype type = asked_.is_type_for_one_use ? make_type() : type_;
        const auto [own_count, own_type] = own_side();
        switch (asked_.what) {
            case verb::put: mpi.Put(here, own_count, own_type, 1, there, count_, type, win); break;
            case verb::get: mpi.Get(here, own_count, own_type, 1, there, count_, type, win); break;
            default: mpi.Accumulate(here, own_count, own_type, 1, there, count_, type, asked_.op, win);
        }
        if (asked_.is_type_for_one_use) mpi.Type_free(&type);
        mpi.Win_flush(1, win);
    }

    static void copy(const std::byte* from, int from_count, MPI_Datatype from_type, std::byte* to,
                     int to_count, MPI_Datatype to_type) {
        MPI_Sendrecv(from, from_count, from_type, 0, 0, to, to_count, to_type, 0, 0, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    }

    void check(const std::byte* own) const {
        std::vector<std::byte> model(start(1) + span_);
        std::vector<std::byte> packed(bytes());
        fill(model.data(), span_, window_seed);
        copy(&model[start(asked_.what == verb::get ? 1 : 0)], count_, type_, packed.data(), items_,
             asked_.item.type);
        std::vector<std::byte> ours(bytes());
        const auto pack_own = [&](std::size_t pass) {
            copy(own + start(pass), own_side().first, own_side().second, ours.data(), items_,
                 asked_.item.type);
        };
        if (asked_.what == verb::get) return pack_own(0), run_.expect(ours == packed);

        const bool replaces = asked_.what == verb::put || asked_.op == MPI_REPLACE;
        for (const std::size_t pass : {0U, 1U}) {
            pack_own(pass);
            for (std::size_t done = 0; !replaces && done < repeats(); ++done) {
                MPI_Reduce_local(ours.data(), packed.data(), items_, asked_.item.type, asked_.op);
            }
        }
        if (replaces) packed = std::move(ours);
        copy(packed.data(), items_, asked_.item.type, &model[start(0)], count_, type_);
        run_.with_own_memory([&] {
            run_.expect(
                std::equal(model.begin(), model.end(), reinterpret_cast<std::byte*>(run_.window.memory)));
        });
    }

    trial& run_;
    const transfer& asked_;
    MPI_Datatype type_ = asked_.item.type;
    int count_ = asked_.count;
    int items_ = asked_.count;
    std::size_t span_ = static_cast<std::size_t>(asked_.count) * asked_.item.size;
};

using layout_maker = decltype(transfer::lay_out);

layout_maker rows(int count, int length, int stride) {
    return [=](MPI_Datatype item) {
        MPI_Datatype made = MPI_DATATYPE_NULL;
        MPI_Type_vector(count, length, stride, item, &made);
        return made;
    };
}

layout_maker part_of_cube(int side, std::array<int, 3> taken) {
    return [=](MPI_Datatype item) {
        const std::array whole{side, side, side};
        const std::array corner{1, 1, 1};
        MPI_Datatype made = MPI_DATATYPE_NULL;
        MPI_Type_create_subarray(3, whole.data(), taken.data(), corner.data(), MPI_ORDER_C, item, &made);
        return made;
    };
}

layout_maker irregular(int count, int longest) {
    std::minstd_rand random{1};
    auto lengths = std::make_shared<std::vector<int>>();
    auto starts = std::make_shared<std::vector<int>>();
    for (int block = 0, next = 0; block < count; ++block) {
        starts->push_back(next + std::uniform_int_distribution{1, 3}(random));
        lengths->push_back(std::uniform_int_distribution{1, longest}(random));
        next = starts->back() + lengths->back();
    }
    return [=](MPI_Datatype item) {
        MPI_Datatype made = MPI_DATATYPE_NULL;
        MPI_Type_indexed(count, lengths->data(), starts->data(), item, &made);
        return made;
    };
}

// Such as the position and the charge of each particle.
layout_maker fields_of_structs(int count) {
    return [=](MPI_Datatype item) {
        const std::array lengths{3, 1};
        const std::array<MPI_Aint, 2> offsets{0, 48};
        const std::array types{item, item};
        MPI_Datatype fields = MPI_DATATYPE_NULL;
        MPI_Datatype made = MPI_DATATYPE_NULL;
        MPI_Type_create_struct(2, lengths.data(), offsets.data(), types.data(), &fields);
        MPI_Type_create_hvector(count, 1, 64, fields, &made);
        MPI_Type_free(&fields);
        return made;
    };
}

class case_list {
public:
    void add(const std::string& words, transfer asked) {
        all.push_back({fmt::format("{}: {} {}", group_, name_of(asked.what), words),
                       [asked = std::move(asked)](trial& run) {
                           sweep_trial{run, asked}.time_and_check();
                       }});
    }

    void add_sizes() {
        group_ = "Size";
        for (const int size :
             {1, 3, 17, 100, 1001, 4099, 20'001, 100'003, 700'001, 5'000'011, int{largest_sweep_bytes}}) {
            for (const verb what : {verb::put, verb::get}) {
                add(fmt::format("of {} bytes, unaligned", size),
                    {.what = what, .item = bytes_, .count = size, .misalignment = 3});
            }
            if (size < 17) continue;
            add(fmt::format("of {} doubles, off a line", size / 8),
                {.what = verb::accumulate, .item = doubles_, .count = size / 8, .misalignment = 1});
        }
    }

    void add_layouts() {
        group_ = "Layout";
        const std::vector<std::tuple<const char*, basic, layout_maker>> layouts{
            {"4096 rows of 1 int", ints_, rows(4096, 1, 3)},
            {"4096 rows of 3 doubles", doubles_, rows(4096, 3, 7)},
            {"200000 rows of 2 doubles", doubles_, rows(200'000, 2, 5)},
            {"16 rows of 40 KB", doubles_, rows(16, 5000, 6001)},
            {"a 6x6x6 subarray", doubles_, part_of_cube(20, {6, 6, 6})},
            {"a 62x62x1 subarray", doubles_, part_of_cube(64, {62, 62, 1})},
            {"a 62x2x62 subarray", doubles_, part_of_cube(64, {62, 2, 62})},
            {"100 irregular blocks", doubles_, irregular(100, 8)},
            {"2000 scattered doubles", doubles_, irregular(2000, 1)},
            {"a million irregular blocks", doubles_, irregular(1'000'000, 3)},
            {"2 fields of 3000 structs", doubles_, fields_of_structs(3000)}};
        for (const auto& [name, item, lay_out] : layouts) {
            for (const verb what : {verb::put, verb::get, verb::accumulate}) {
                add(fmt::format("of {}", name), {what, item, lay_out});
                add(fmt::format("of {}, on both sides", name),
                    {.what = what, .item = item, .lay_out = lay_out, .is_origin_alike = true});
            }
            add(fmt::format("of {}, new type", name),
                {.what = verb::put, .item = item, .lay_out = lay_out, .is_type_for_one_use = true});
        }
    }

    void add_reductions() {
        group_ = "Reduction";
        using named_ops = std::vector<std::pair<const char*, MPI_Op>>;
        const named_ops of_complex{{"SUM", MPI_SUM}, {"PROD", MPI_PROD}};
        const named_ops of_reals{{"SUM", MPI_SUM},
                                 {"PROD", MPI_PROD},
                                 {"MAX", MPI_MAX},
                                 {"MIN", MPI_MIN},
                                 {"REPLACE", MPI_REPLACE}};
        named_ops of_integers = of_reals;
        of_integers.insert(of_integers.end(), {{"BAND", MPI_BAND},
                                               {"BOR", MPI_BOR},
                                               {"BXOR", MPI_BXOR},
                                               {"LAND", MPI_LAND},
                                               {"LOR", MPI_LOR},
                                               {"LXOR", MPI_LXOR}});
        const named_ops of_pairs{{"MAXLOC", MPI_MAXLOC}, {"MINLOC", MPI_MINLOC}};
        const std::vector<std::pair<basic, named_ops>> types{
            {basic_of<std::uint8_t>("uint8", MPI_UINT8_T), of_integers},
            {basic_of<std::int8_t>("int8", MPI_INT8_T), of_integers},
            {basic_of<short>("short", MPI_SHORT), of_integers},
            {basic_of<std::uint16_t>("uint16", MPI_UINT16_T), of_reals},
            {basic_of<unsigned>("unsigned", MPI_UNSIGNED), of_reals},
            {basic_of<std::uint64_t>("uint64", MPI_UINT64_T), of_reals},
            {basic_of<bool>("bool", MPI_C_BOOL), {of_integers.end() - 3, of_integers.end()}},
            {basic_of<with_index<float>, int>("float_int", MPI_FLOAT_INT), of_pairs},
            {basic_of<with_index<long>, int>("long_int", MPI_LONG_INT), of_pairs},
            {ints_, of_integers},
            {basic_of<long>("long", MPI_LONG), of_integers},
            {basic_of<float>("float", MPI_FLOAT), of_reals},
            {doubles_, of_reals},
            {basic_of<long double>("long double", MPI_LONG_DOUBLE), of_reals},
            {basic_of<int>("Fortran INTEGER", MPI_INTEGER), of_reals},
            {basic_of<double>("Fortran DOUBLE PRECISION", MPI_DOUBLE_PRECISION), of_reals},
            {basic_of<with_index<short>, int>("short_int", MPI_SHORT_INT), of_pairs},
            {basic_of<std::complex<float>, float>("float complex", MPI_C_FLOAT_COMPLEX), of_complex},
            {basic_of<std::complex<double>, double>("double complex", MPI_C_DOUBLE_COMPLEX), of_complex},
            {basic_of<with_index<int>, int>("2int", MPI_2INT), of_pairs},
            {basic_of<with_index<double>, int>("double_int", MPI_DOUBLE_INT), of_pairs}};
        for (const auto& [item, ops] : types) {
            for (const auto& [name, op] : ops) {
                for (const int count : {1, 1000}) {
                    add(fmt::format("{} of {} {}", name, count, item.name),
                        {.what = verb::accumulate, .item = item, .count = count, .op = op});
                }
            }
        }
    }

    std::vector<bench_case> all;

private:
    const char* group_ = "";
    basic bytes_ = basic_of<unsigned char>("byte", MPI_BYTE);
    basic ints_ = basic_of<int>("int", MPI_INT);
    basic doubles_ = basic_of<double>("double", MPI_DOUBLE);
};

}  // namespace

std::vector<bench_case> sweep_cases() {
    case_list list;
    list.add_sizes();
    list.add_layouts();
    list.add_reductions();
    add_operation_cases(list.all);
    add_epoch_cases(list.all);
    add_target_cases(list.all);
    add_scale_cases(list.all);
    return std::move(list.all);
}

}  // namespace bench
