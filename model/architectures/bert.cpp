// BERT and XLM-RoBERTa: encoders with learned positions, and a norm after each residual sum. With a
// classifier of one label, either is a cross-encoder, which scores a pair of texts.
#include <cmath>

#include <nlohmann/json.hpp>

#include "model/architectures/architecture.h"
#include "model/architectures/options.h"
#include "model/graph/builder.h"
#include "model/io/error.h"

namespace coild::model {
namespace {

struct EncoderFamily {
    std::string_view class_prefix;
    Scope root, pooler, classifier;
    std::uint32_t first_position = 0;
};

/// sentence-transformers keeps the choice in config.json, under one of two keys.
bool scores_with_sigmoid(JsonValue config) {
    JsonValue name = config["sentence_transformers"]["activation_fn"];
    if (!name) name = config["sbert_ce_default_activation_function"];
    if (!name || name.text().ends_with(".Sigmoid")) return true;
    if (!name.text().ends_with(".Identity")) name.refuse("coild implements Sigmoid and Identity");
    return false;
}

Graph write_encoder(const EncoderFamily& family, JsonValue config, const Checkpoint& checkpoint) {
    const std::string prefix(family.class_prefix), scorer = prefix + "ForSequenceClassification";
    require_plain_model(config, {prefix + "Model", prefix + "ForMaskedLM", scorer});
    require_one_of(config["position_embedding_type"], {"absolute"});
    require_one_of(config["hidden_act"], {"gelu"});
    if (config["is_decoder"].flag(false)) config["is_decoder"].refuse(not_implemented);
    const auto layers = read_length(config["num_hidden_layers"], 12, most::layers);
    const auto width = read_length(config["hidden_size"], 768, most::width);
    const auto heads = read_length(config["num_attention_heads"], 12, most::heads),
               head_width = width / heads;
    const auto inner = read_length(config["intermediate_size"], 3072, most::inner);
    const auto positions = read_length(config["max_position_embeddings"], 512, most::context);
    const auto vocabulary = read_length(config["vocab_size"], 30522, most::vocabulary);
    const auto types = read_length(config["type_vocab_size"], 2, most::layers);
    const float epsilon = read_epsilon(config["layer_norm_eps"], 1e-12F);
    if (width % heads != 0 || head_width > most::head_width) {
        config["num_attention_heads"].refuse(fmt::format(
            "it must divide the width, {}, into heads of at most {}", width, most::head_width));
    }
    if (positions <= family.first_position)
        config["max_position_embeddings"].refuse("that leaves no position for a token");
    const Scope root = checkpoint.contains((family.root / "embeddings.word_embeddings").weight())
                           ? family.root
                           : Scope{""};
    require_no_more_layers(config["num_hidden_layers"], checkpoint, root / "encoder.layer", layers,
                           "output.dense");

    GraphBuilder g(checkpoint, positions - family.first_position);
    const auto dense = [&](Value x, const Scope& scope, std::uint32_t outputs) {
        return g.linear(x, scope, outputs, {.bias = true});
    };
    const Scope tables = root / "embeddings";
    Value x = g.embed({.table = {(tables / "word_embeddings").weight(), "", width, vocabulary},
                       .positions = (tables / "position_embeddings").weight(),
                       .first_position = family.first_position,
                       .types = (tables / "token_type_embeddings").weight(),
                       .type_count = types});
    x = g.layer_norm(x, tables / "LayerNorm", epsilon);
    for (const Scope& layer : (root / "encoder.layer").layers(layers)) {
        const Value q = dense(x, layer / "attention.self.query", width);
        const Value k = dense(x, layer / "attention.self.key", width);
        const Value v = dense(x, layer / "attention.self.value", width);
        Value h =
            g.attend_to_all(q, k, v, head_width, static_cast<float>(1 / std::sqrt(head_width)));
        h = dense(h, layer / "attention.output.dense", width);
        x = g.layer_norm(x + h, layer / "attention.output.LayerNorm", epsilon);

        h = g.activate(dense(x, layer / "intermediate.dense", inner), op::Activation::gelu_erf);
        h = dense(h, layer / "output.dense", width);
        x = g.layer_norm(x + h, layer / "output.LayerNorm", epsilon);
    }
    const JsonValue classes = config["architectures"];
    if (!classes || classes.items().empty() || classes.items().front().text() != scorer)
        return g.finish_encoder(x, Graph::Result::states);

    const JsonValue labels = config["id2label"];
    if (!labels || labels.members().size() != 1) labels.refuse("a reranker has one label");
    x = g.activate(dense(x, family.pooler, width), op::Activation::tanh);
    x = g.linear(x, family.classifier, 1, {.bias = true, .precise = true});
    if (scores_with_sigmoid(config)) x = g.activate(x, op::Activation::sigmoid);
    return g.finish_encoder(x, Graph::Result::score);
}

Graph write_bert(JsonValue config, const Checkpoint& checkpoint) {
    return write_encoder({"Bert", {"bert"}, {"bert.pooler.dense"}, {"classifier"}}, config,
                         checkpoint);
}

/// Its positions are numbered from the one after the id of its padding token.
Graph write_xlm_roberta(JsonValue config, const Checkpoint& checkpoint) {
    const JsonValue padding = config["pad_token_id"];
    const auto first =
        static_cast<std::uint32_t>(padding ? padding.integer(0, most::context) : 1) + 1;
    return write_encoder(
        {"XLMRoberta", {"roberta"}, {"classifier.dense"}, {"classifier.out_proj"}, first}, config,
        checkpoint);
}

constexpr GgufName bert_keys[]{{"attention.layer_norm_epsilon", "layer_norm_eps"}};

constexpr GgufName bert_tensors[]{
    {"token_embd", "embeddings.word_embeddings"},
    {"position_embd", "embeddings.position_embeddings"},
    {"token_types", "embeddings.token_type_embeddings"},
    {"token_embd_norm", "embeddings.LayerNorm"},
    {"blk.*.attn_q", "encoder.layer.*.attention.self.query"},
    {"blk.*.attn_k", "encoder.layer.*.attention.self.key"},
    {"blk.*.attn_v", "encoder.layer.*.attention.self.value"},
    {"blk.*.attn_output", "encoder.layer.*.attention.output.dense"},
    {"blk.*.attn_output_norm", "encoder.layer.*.attention.output.LayerNorm"},
    {"blk.*.ffn_up", "encoder.layer.*.intermediate.dense"},
    {"blk.*.ffn_down", "encoder.layer.*.output.dense"},
    {"blk.*.layer_output_norm", "encoder.layer.*.output.LayerNorm"},
    {"cls", "bert.pooler.dense"},
    {"cls.output", "classifier"}};

/// The converter writes XLM-RoBERTa as BERT, without the positions before its first.
void complete_bert(nlohmann::json& config, const HasTensor& has_tensor) {
    if (!has_tensor("cls.output.weight")) return;
    config["architectures"] = {"BertForSequenceClassification"};
    config["id2label"]["0"] = "score";
}

}  // namespace

extern const Architecture bert{"bert",
                               write_bert,
                               {.architecture = "bert",
                                .keys = bert_keys,
                                .complete_config = complete_bert,
                                .tensors = bert_tensors,
                                .has_llama_keys = false,
                                .is_encoder = true}};
extern const Architecture xlm_roberta{"xlm-roberta", write_xlm_roberta};

}  // namespace coild::model
