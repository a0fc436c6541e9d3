//! The words that say little about a task. Each list is parted by spaces.

pub struct Language {
    /// Never part of a name.
    filler: &'static str,
    /// Part of a name only if it would otherwise be too short.
    pub weak: &'static str,
}

pub const ENGLISH: Language = Language {
    filler: "a about above actually after again against all already also always am an and another \
        any anymore anything are around as at away back be because been before being below between \
        both but by can cannot cant could currently did didnt do does doesnt doing done dont down \
        during e.g each either else etc even ever every everything for from get gets getting give \
        go goes going gonna got had has have having he hello help her here hey hi him his how \
        however i i.e if im in inside instead into is isnt it its itself just keep keeps kindly \
        let lets like may maybe me might mine more most much must my need needed needs no nor not \
        now of off ok okay on once one only onto or other our ours out over own per please pls \
        quite rather really same see seem seems shall she should since so some somehow someone \
        something sometimes still such sure than thank thanks that the their them then there these \
        they this those though through to too under unless until up upon us using very via vs want \
        wanted wants was way we well were what whats when whenever where whether which while who \
        whose why will with within without wont would yet you your yours",
    weak: "accept add added adding address adds adjust allow allowed allows analyse analyze app \
        apply attempt avoid background bad begin better bit bring broken bug bugfix bugs build \
        call case cases cause caused causes causing change changed changes changing check chore \
        clarify clean cleanup close closes code codebase consider context continue correct \
        correctly create created current debug describe description details determine diagnose \
        dig ensure enhance enhancement error examine existing explain explore feat feature few \
        figure file files find finish first fix fixed fixes fixing following function goal good \
        handle handled handles handling happen happening happens hotfix implement implementation \
        implemented improve improved improvement improvements improves include instructions \
        introduce investigate issue issues job let little logic look looking made make makes \
        making method minor misc modify new nice note objective overview possible prefer prevent \
        problem problems project proper properly provide put quick quickly raise read refactor \
        repo repository report request resolve resolves right run set show simple simply small \
        solve start step steps stop stuff summary support supports take task tell thing things \
        think ticket title todo try turn tweak twice understand update updated updates \
        updating use used uses various wip work working works write wrong",
};

const OTHERS: [Language; 6] = [
    Language {
        filler: "aber als am an auch auf aus bei beim bitte das dass dem den der des die du ein \
            eine einem einen einer es für heraus hinzu ich im in ist kannst mit nach nicht oder \
            sich sie sind soll um und vom von warum wenn werden wie wir wird zu zum zur",
        weak: "behebe beheben fehler finde füge hinzufügen implementiere korrigiere mach mache \
            repariere schreibe ändere",
    },
    Language {
        filler: "au aux avec ce ces cette dans de des du elle en est et il la le les lors merci ne \
            ou par pas peux plaît pour pourquoi quand que qui se sont sur te tu un une vous à",
        weak: "ajoute ajouter bug corrige corriger erreur faire fais répare réparer trouve trouver",
    },
    Language {
        filler: "a al como con cuando de del el en es esta este favor la las lo los no o para por \
            porque puedes que qué se sin su un una y",
        weak: "agrega agregar arregla arreglar averigua añade añadir corrige corregir error haz",
    },
    Language {
        filler: "a ao as com da das de do dos e em está favor na nas no nos não o os para por \
            porque quando que se um uma é",
        weak: "adicionar adicione conserte corrija corrigir descubra erro faça",
    },
    Language {
        filler: "a al alla che con da dei del della di e favore gli i il in la le lo nel nella non \
            per perché quando si su un una è",
        weak: "aggiungi aggiungere correggi correggere errore scopri sistema",
    },
    Language {
        filler: "а в во для за и из к как когда на не но нужно о от по пожалуйста после почему при \
            с со у что это",
        weak: "выясни добавить добавь исправить исправь ошибка ошибку почини сделай",
    },
];

pub const CHINESE_FILLER: &str =
    "请帮我 请帮忙 请修复 请添加 请你 帮我 帮忙 一下 一个 为什么 修复 添加 增加 实现 问题 的";
pub const JAPANESE_ENDINGS: &str = "してください して下さい してほしい ください お願いします";
/// Any other word that ends in "ly" is taken for an adverb.
const NOT_ADVERBS: &str = "anomaly assembly daily early family fly hourly monthly multiply nightly \
    readonly reply supply weekly yearly";
pub const ABBREVIATIONS: &str = "e.g. i.e. etc. vs.";
/// These look like the keys of tickets, as in `UTF-8`.
pub const STANDARDS: &str = "AES CRC ES GPT HTTP ISO MD PEP RFC RSA SHA TLS UTF";
/// These look like identifiers, and are one word.
pub const BRANDS: &str = "commonjs devops github gitlab graphql javascript linkedin macos mongodb \
    mysql nodejs openai openapi paypal postgresql powershell pypi sqlite typescript websocket \
    websockets youtube";
pub const FILE_ENDINGS: &str = "c cc cfg cjs conf cpp cs css csv dart ex go h hpp html ini java js \
    json jsx kt lock lua md mjs php proto py rb rs rst scala scss sh sql svelte swift tf toml ts \
    tsx txt vue xml yaml yml zig";
/// A file with such a name is known by its folder.
pub const COMMON_FILES: &str = "app index init lib main mod page route src test tests utils";

pub fn contains(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// The language that most of the line's small words are in, and English if that is not clear. One
/// language's filler is another's noun, as with "die" and "car".
pub fn language_of(line: &str) -> &'static Language {
    let lower = line.to_lowercase();
    let words: Vec<_> = lower.split_whitespace().collect();
    let known = |language: &Language| {
        let is_known =
            |word: &&&str| contains(language.filler, word) || contains(language.weak, word);
        words.iter().filter(is_known).count()
    };
    let languages: &'static [Language] = &OTHERS;
    let other = languages
        .iter()
        .rev()
        .max_by_key(|language| known(language));
    let least = if lower.is_ascii() { 2 } else { 1 };
    let is_clear = |other: &&Language| known(other) >= least && known(other) > known(&ENGLISH);
    other.filter(is_clear).unwrap_or(&ENGLISH)
}

impl Language {
    pub fn is_filler(&self, word: &str) -> bool {
        contains(self.filler, word)
    }

    /// Programmers say "fix" and "bug" in every language.
    pub fn is_weak(&self, word: &str) -> bool {
        let is_adverb = word.ends_with("ly") && !contains(NOT_ADVERBS, word);
        is_adverb || contains(self.weak, word) || contains(ENGLISH.weak, word)
    }
}
