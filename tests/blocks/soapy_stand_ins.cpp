// SoapySDR devices for the real gr-soapy blocks: a Pluto, a HackRF and an RTL-SDR on one cable.
//
// The lists are those of SoapyPlutoSDR, SoapyHackRF and SoapyRTLSDR (with an R820T tuner). gr-soapy
// refuses what is not listed. What the drivers take in silence has its real effect: nothing arrives.
// The drivers' names start with "stand_in_", so that no real radio can answer to them.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <complex>
#include <deque>
#include <mutex>
#include <thread>

using namespace SoapySDR;
using Clock = std::chrono::steady_clock;
using Names = std::vector<std::string>;
using Sample = std::complex<float>;
constexpr int TX = SOAPY_SDR_TX, RX = SOAPY_SDR_RX;
constexpr double QUEUE = 16384;  // samples between the host and the converter

static RangeList megahertz(std::vector<double> values) {
    RangeList list;
    for (double each : values) list.emplace_back(each * 1e6, each * 1e6);
    return list;
}

struct Kind {
    std::string key, antennas[2];  // each pair is TX, then RX
    double most_gain[2];
    Range band;
    RangeList rates, filters;
    int bits;
    bool has_agc, full_duplex;
    double filter_for_zero;  // 0 if that means automatic
};

static const Kind PLUTO{"PlutoSDR", {"A", "A_BALANCED"}, {89, 73}, {70e6, 6e9},
    {{25e6 / 96, 61.44e6}}, megahertz({0.2, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}), 12, true, true, 200e3};
static const Kind HACKRF{"HackRF", {"TX/RX", "TX/RX"}, {61, 116}, {0, 7.25e9},
    megahertz({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20}),
    megahertz({1.75, 2.5, 3.5, 5, 5.5, 6, 7, 8, 9, 10, 12, 14, 15, 20, 24, 28}), 8, false, false, 0};
static const Kind RTLSDR{"RTLSDR", {"", "RX"}, {0, 49.6}, {24e6, 1764e6},
    {{225001, 300000}, {900001, 3200000}}, {{0, 8e6}}, 8, true, false, 0};

struct Path {
    double freq = 0, rate = 0, filter = 0, gain = 0;
    bool open = false;
    bool passes() const { return filter == 0 || filter > 0.3375 * rate; }  // 4 samples a symbol
};

static std::mutex lock;
static std::deque<Sample> cable;
static Path sender;

struct StandIn : Device {
    const Kind &kind;
    Path paths[2];
    Clock::time_point empty_at{};
    std::atomic<long> underruns{0};

    explicit StandIn(const Kind &kind) : kind(kind) {}
    std::string getDriverKey() const override { return kind.key; }
    Names listSensors() const override { return {"underruns"}; }
    std::string readSensor(const std::string &) const override { return std::to_string(underruns); }
    ArgInfo getSensorInfo(const std::string &key) const override {  // Python's read_sensor uses this
        ArgInfo info;
        info.type = ArgInfo::INT, info.value = readSensor(key);
        return info;
    }
    size_t getNumChannels(int way) const override { return !kind.antennas[way].empty(); }
    Names listAntennas(int way, size_t) const override { return {kind.antennas[way]}; }

    Range getGainRange(int way, size_t) const override { return {0, kind.most_gain[way]}; }
    void setGain(int way, size_t, double gain) override { paths[way].gain = gain; }
    double getGain(int way, size_t) const override { return paths[way].gain; }
    bool hasGainMode(int way, size_t) const override { return way == RX && kind.has_agc; }

    RangeList getFrequencyRange(int, size_t) const override { return {kind.band}; }
    void setFrequency(int way, size_t, double freq, const Kwargs &) override {
        if (kind.band.minimum() <= freq && freq <= kind.band.maximum()) paths[way].freq = freq;
    }
    RangeList getSampleRateRange(int, size_t) const override { return kind.rates; }
    void setSampleRate(int way, size_t, double rate) override { paths[way].rate = rate; }
    RangeList getBandwidthRange(int, size_t) const override { return kind.filters; }
    void setBandwidth(int way, size_t, double filter) override {
        paths[way].filter = filter ? filter : kind.filter_for_zero;
    }

    Stream *setupStream(int way, const std::string &, const std::vector<size_t> &,
                        const Kwargs &) override {
        std::lock_guard<std::mutex> held(lock);
        if (way == RX) cable.clear();
        paths[way].open = true;
        return reinterpret_cast<Stream *>(&paths[way]);
    }
    void closeStream(Stream *stream) override { reinterpret_cast<Path *>(stream)->open = false; }
    size_t getStreamMTU(Stream *) const override { return 4096; }

    Sample converted(Sample x) const {
        float steps = 1 << (kind.bits - 1);
        auto rail = [steps](float v) { return std::round(std::clamp(v, -1.f, 1.f) * steps) / steps; };
        return {rail(x.real()), rail(x.imag())};
    }

    // It takes samples at the sample rate, and counts each time that its queue runs dry.
    int writeStream(Stream *, const void *const *buffers, size_t count, int &, long long,
                    long) override {
        auto span = [this](double samples) {
            return std::chrono::nanoseconds(long(1e9 * samples / paths[TX].rate));
        };
        count = std::min<size_t>(count, 4096);
        if (auto now = Clock::now(); now > empty_at) {
            underruns += empty_at != Clock::time_point{};
            empty_at = now;
        }
        empty_at += span(count);
        std::this_thread::sleep_until(empty_at - span(QUEUE));
        std::lock_guard<std::mutex> held(lock);
        auto samples = static_cast<const Sample *>(buffers[0]);
        sender = paths[TX];
        if (cable.size() < 1 << 20)
            for (size_t i = 0; i < count; i++) cable.push_back(converted(samples[i]));
        return count;
    }

    int readStream(Stream *, void *const *buffers, size_t count, int &, long long &, long) override {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        std::lock_guard<std::mutex> held(lock);
        const Path &path = paths[RX];
        bool hears = path.freq == sender.freq && path.rate == sender.rate && path.passes() &&
                     sender.passes() && (kind.full_duplex || !paths[TX].open);
        count = std::min(count, cable.size());
        for (size_t i = 0; i < count; i++)
            static_cast<Sample *>(buffers[0])[i] = hears ? converted(cable[i]) : 0;
        cable.erase(cable.begin(), cable.begin() + count);
        return count ? count : SOAPY_SDR_TIMEOUT;
    }
};

static KwargsList find(const Kwargs &args) {  // there are two of each
    std::string serial = args.count("serial") ? args.at("serial") : "1";
    return serial == "1" || serial == "2" ? KwargsList{Kwargs{{"serial", serial}}} : KwargsList{};
}

template <const Kind &kind> static Device *make(const Kwargs &args) {
    if (find(args).empty()) throw std::runtime_error("no device matches");
    return new StandIn(kind);
}

static Registry pluto("stand_in_plutosdr", find, make<PLUTO>, SOAPY_SDR_ABI_VERSION);
static Registry hackrf("stand_in_hackrf", find, make<HACKRF>, SOAPY_SDR_ABI_VERSION);
static Registry rtlsdr("stand_in_rtlsdr", find, make<RTLSDR>, SOAPY_SDR_ABI_VERSION);
