#include "config/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

namespace tupletrail::yaml {
namespace {

constexpr std::size_t kMaxDepth = 32;
constexpr std::size_t kMaxExpandedBytes = std::size_t{16} << 20;

std::size_t weight(const Node& node) {
  std::size_t bytes = sizeof(Node) + node.key.size() + node.text.size();
  for (const Node& child : node.children) {
    bytes += weight(child);
  }
  return bytes;
}

// yaml-cpp's own tree drops every document but the first, and lets aliases grow without bound.
class TreeBuilder : public YAML::EventHandler {
 public:
  Node take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The parser makes no progress on a stray comma, and would yield empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      throw Error(mark.line + 1, "not valid YAML: expected a key");
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(start(Kind::kNothing, mark, "?"), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = start(Kind::kText, mark, tag);
    node.text = value;
    add(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto target = anchored_.find(anchor);
    if (target == anchored_.end()) {
      throw Error(mark.line + 1, "an alias cannot stand inside its own anchor");
    }
    charge(weight(target->second), mark.line + 1);
    add(target->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({start(Kind::kList, mark, tag), anchor, {}});
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({start(Kind::kMap, mark, tag), anchor, {}});
  }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;
  };

  Node start(Kind kind, const YAML::Mark& mark, const std::string& tag) {
    Node node;
    node.kind = kind;
    node.line = mark.line + 1;
    if (tag != "?" && tag != "!" && !tag.starts_with("tag:yaml.org,2002:")) {
      throw Error(node.line, "a value that starts with ! must be in quotes");
    }
    if (open_.size() > kMaxDepth) {
      throw Error(node.line, fmt::format("nested more than {} levels deep", kMaxDepth));
    }
    if (open_.empty() && kind != Kind::kNothing && root_.kind != Kind::kNothing) {
      throw Error(node.line, "a second YAML document starts here; expected one");
    }
    charge(sizeof(Node), node.line);
    return node;
  }

  void charge(std::size_t bytes, int line) {
    expanded_bytes_ += bytes;
    if (expanded_bytes_ > kMaxExpandedBytes) {
      throw Error(line, fmt::format("larger than {} MB once read and with aliases expanded",
                                    kMaxExpandedBytes >> 20));
    }
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    add(std::move(closed.node), closed.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      anchored_[anchor] = node;
    }
    if (!open_.empty()) {
      add_to(open_.back(), std::move(node));
    } else if (node.kind != Kind::kNothing) {
      root_ = std::move(node);
    }
  }

  static void add_to(Open& parent, Node node) {
    if (parent.key) {
      node.key = std::move(parent.key->text);
      node.line = parent.key->line;
      parent.key.reset();
    } else if (parent.node.kind == Kind::kMap) {
      if (node.kind != Kind::kText) {
        throw Error(node.line, "expected a key; a value with braces must be in quotes");
      }
      parent.key = std::move(node);
      return;
    }
    parent.node.children.push_back(std::move(node));
  }

  Node root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchored_;
  std::size_t expanded_bytes_ = 0;
  int document_start_ = -1;
};

std::string explain(const std::string& message) {
  // What follows a colon is a piece of the file.
  const std::string cause = message.substr(0, message.find(':'));
  if (cause == YAML::ErrorMsg::EOF_IN_SCALAR) {
    return "a quote is opened and never closed";
  }
  if (cause.find("flow") != std::string::npos) {
    return cause + " (close each [ and {, and between them put ${NAME} in quotes)";
  }
  return cause + " (indent with spaces, and put a value with special characters in single quotes)";
}

// yaml-cpp 0.7 does not take a lone CR as a line break, as YAML does, and overlooks an unclosed
// quote if a line break ends the file. UTF-16, which has zero bytes, is left to it.
std::string with_line_ends_mended(std::string text) {
  if (text.find('\0') == std::string::npos) {
    if (text.find('\n') == std::string::npos) {
      std::ranges::replace(text, '\r', '\n');
    }
    text.resize(text.find_last_not_of(" \t\r\n") + 1);
  }
  return text;
}

}  // namespace

Node parse(const std::string& text) {
  std::istringstream input(with_line_ends_mended(text));
  TreeBuilder builder;
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    throw Error(error.mark.line + 1, "not valid YAML: " + explain(error.msg));
  }
  return builder.take_root();
}

}  // namespace tupletrail::yaml
